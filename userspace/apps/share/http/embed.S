	.section .rodata
	.globl skewless_http_start, skewless_http_end
	.hidden skewless_http_start, skewless_http_end
skewless_http_start:
	.incbin MODULE
skewless_http_end:

	.section .note.GNU-stack, "", %progbits
