/* platform.h on Windows. */
#include "base/platform.h"

#include "base/compiler.h"
#include "base/platform/windows_threads.h"

#if HAS_THREADS && defined(_WIN32)
#define WIN32_LEAN_AND_MEAN 1

#include <stdatomic.h>
#include <windows.h>

/* Windows aligns it to 64 kB. */
void *platform_map(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

/* The pages stay committed, since committing them again could fail. MEM_RESET says that their contents are of
 * no use, and unlocking pages that are not locked takes them out of the working set. */
void platform_discard(void *memory, size_t size, size_t offset, size_t length) {
    enum { PAGE = 4096 };
    (void)size;
    size_t start = (offset + PAGE - 1) / PAGE * PAGE, end = (offset + length) / PAGE * PAGE;
    if (start >= end) return;
    VirtualAlloc((char *)memory + start, end - start, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock((char *)memory + start, end - start);
}

void platform_trim_malloc(void) {}

void platform_unmap(void *memory, size_t size) {
    (void)size;
    VirtualFree(memory, 0, MEM_RELEASE);
}

static _Atomic(const struct poke_handler *) poke_handler;

/* A platform_thread is the address of one of these. */
struct poked_thread {
    DWORD id;
    void *local;
};

platform_thread platform_this_thread(void) {
    static THREAD_LOCAL struct poked_thread self;
    const struct poke_handler *handler = atomic_load(&poke_handler);
    if (!self.id) self.id = GetCurrentThreadId();
    if (!self.local && handler) self.local = handler->find_local();
    return (platform_thread)&self;
}

bool platform_enable_pokes(const struct poke_handler *handler) {
    atomic_store(&poke_handler, handler);
    return true;
}

void platform_poke(platform_thread thread) {
    const struct poked_thread *poked = (const void *)thread; /* NOLINT(performance-no-int-to-ptr) */
    if (poked->local) windows_call_as_handler(poked->id, atomic_load(&poke_handler)->handle, poked->local);
}

/* No thread is deaf, and a poke is over when platform_poke returns. */
bool platform_begin_hearing_pokes(void) {
    return false;
}

void platform_end_hearing_pokes(bool was_deaf) {
    (void)was_deaf;
}

void platform_yield(void) {
    SwitchToThread();
}

/* Windows frees a thread's stack whether or not it is joined. */
void platform_detach_this_thread(void) {}

#endif
