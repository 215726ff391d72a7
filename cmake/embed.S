	.section .rodata
	.globl START, END
	.hidden START, END
START:
	.incbin CONTENT
END:

	.section .note.GNU-stack, "", %progbits
