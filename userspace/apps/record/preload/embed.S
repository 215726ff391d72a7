	.section .rodata
	.globl skewless_heap_library_start, skewless_heap_library_end
	.hidden skewless_heap_library_start, skewless_heap_library_end
skewless_heap_library_start:
	.incbin LIBRARY
skewless_heap_library_end:

	.section .note.GNU-stack, "", %progbits
