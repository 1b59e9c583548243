/* Every yield from a C function is a setjmp and a longjmp inside Lua. The C library's also look for signal
 * masks, cleanup handlers and shadow stacks, none of which this program has, and that is a tenth of a resume.
 * Where Lua is linked statically on x86-64, the linker gives it these instead. */
#ifdef CORORT_WRAP_JUMPS

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker fixes the names */
__attribute__((naked)) void __wrap__setjmp(void) {
    __asm__("mov %rbx, (%rdi); mov %rbp, 8(%rdi); mov %r12, 16(%rdi); mov %r13, 24(%rdi)\n"
            "mov %r14, 32(%rdi); mov %r15, 40(%rdi)\n"
            "lea 8(%rsp), %rdx; mov %rdx, 48(%rdi); mov (%rsp), %rdx; mov %rdx, 56(%rdi)\n"
            "xor %eax, %eax; ret");
}

__attribute__((naked)) void __wrap__longjmp(void) {
    __asm__("mov (%rdi), %rbx; mov 8(%rdi), %rbp; mov 16(%rdi), %r12; mov 24(%rdi), %r13\n"
            "mov 32(%rdi), %r14; mov 40(%rdi), %r15\n"
            "mov 48(%rdi), %rsp; mov %esi, %eax; jmp *56(%rdi)");
}

void __wrap___longjmp_chk(void) __attribute__((alias("__wrap__longjmp")));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#else
typedef int no_jumps_are_wrapped;
#endif
