/* A system's Lua yields through variants of longjmp that ThreadSanitizer does not follow, so its record of
 * the call stack grows with each yield until it crashes. Send them through the one it does follow. */
#undef _FORTIFY_SOURCE
#include <setjmp.h>

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER
#endif
#endif

#if defined(__SANITIZE_THREAD__) || defined(UNDER_THREAD_SANITIZER)
void __longjmp_chk(jmp_buf target, int value) {
    longjmp(target, value);
}

void _longjmp(jmp_buf target, int value) {
    longjmp(target, value);
}
#endif
