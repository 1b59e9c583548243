/* Sends calls that ThreadSanitizer cannot see, from a system's Lua and libuv, through ones that it can. */
#define _GNU_SOURCE /* NOLINT: RTLD_NEXT */
#undef _FORTIFY_SOURCE
#include "../../src/base/compiler.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#if THREAD_SANITIZER
/* Otherwise its record of the call stack grows with each yield, until it crashes. */
void __longjmp_chk(jmp_buf target, int value) {
    longjmp(target, value);
}

void _longjmp(jmp_buf target, int value) {
    longjmp(target, value);
}

/* Otherwise it takes a descriptor that one thread closed and another got for a race between them. */
long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_close) return close((int)words[0]);
    long (*next)(long, ...);
    *(void **)&next = dlsym(RTLD_NEXT, "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
#endif
