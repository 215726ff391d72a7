	.section .rodata
	.globl skewless_locale_start, skewless_locale_end, skewless_terminals
	.hidden skewless_locale_start, skewless_locale_end, skewless_terminals
skewless_locale_start:
	.incbin LOCALE
skewless_locale_end:
skewless_terminals:
	.incbin TERMINALS
	.byte 0

	.section .note.GNU-stack, "", %progbits
