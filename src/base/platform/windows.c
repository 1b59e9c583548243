/* Implements platform.h on Windows. Most of this file is for builds with threads; see also no_threads.c. */
#include "base/platform.h"

#include "base/compiler.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN 1
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

/* ---- Imitating a signal ---- */

/* Without this lock, two threads could suspend each other. */
static SRWLOCK suspending = SRWLOCK_INIT;

void windows_call_as_handler(unsigned long thread_id, void (*handler)(void *context), void *context) {
    if (thread_id == GetCurrentThreadId()) {
        handler(context);
        return;
    }
    HANDLE target = OpenThread(THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT, FALSE, thread_id);
    if (!target) return;
    AcquireSRWLockExclusive(&suspending);
    if (SuspendThread(target) != (DWORD)-1) {
        /* SuspendThread only asks the thread to stop. Reading its registers waits until it has stopped. */
        CONTEXT registers = {.ContextFlags = CONTEXT_INTEGER};
        if (GetThreadContext(target, &registers)) handler(context);
        ResumeThread(target);
    }
    ReleaseSRWLockExclusive(&suspending);
    CloseHandle(target);
}

/* ---- High-resolution timers ---- */

/* Unlike timeBeginPeriod, such a timer changes no other wait, and stays exact while the window is hidden. */

/* HIGH_RESOLUTION is CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, which older headers lack. */
enum { HIGH_RESOLUTION = 2, NS_IN_A_STEP = 100 };

static HANDLE make_timer(void) {
    return CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
}

static bool set_timer(HANDLE timer, uint64_t nanoseconds) {
    LARGE_INTEGER from_now = {.QuadPart = -(LONGLONG)(nanoseconds / NS_IN_A_STEP + 1)};
    return SetWaitableTimer(timer, &from_now, 0, NULL, NULL, FALSE);
}

#if HAS_THREADS

/* ---- Memory ---- */

/* VirtualAlloc aligns to 64 kB, which is a multiple of MAP_ALIGNMENT. */
void *platform_map(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void platform_unmap(void *memory, size_t size) {
    (void)size;
    VirtualFree(memory, 0, MEM_RELEASE);
}

/* The pages stay committed, because committing them again could fail. MEM_RESET says that their contents are
 * no longer needed. Unlocking pages that are not locked takes them out of the working set. */
void platform_discard(void *memory, size_t size, size_t offset, size_t length) {
    enum { PAGE = 4096 };
    (void)size;
    size_t start = (offset + PAGE - 1) / PAGE * PAGE, end = (offset + length) / PAGE * PAGE;
    if (start >= end) return;
    VirtualAlloc((char *)memory + start, end - start, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock((char *)memory + start, end - start);
}

void platform_trim_malloc(void) {}

/* ---- Threads and pokes ---- */

void platform_yield(void) {
    SwitchToThread();
}

/* Windows frees a thread's stack whether or not it is joined. */
void platform_detach_this_thread(void) {}

static _Atomic(const struct poke_handler *) poke_handler;

/* A platform_thread is the address of the thread's own copy of this struct. */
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

/* A thread cannot block pokes on Windows, and a poke is over when platform_poke returns. */
bool platform_unblock_pokes(void) {
    return false;
}

void platform_restore_pokes(bool was_blocked) {
    (void)was_blocked;
}

/* ---- The process ---- */

/* Windows has no forks, and its exit() waits for no thread. */

static SRWLOCK process_wide = SRWLOCK_INIT;

uint64_t process_id(void) {
    return GetCurrentProcessId();
}

void process_lock(void) {
    AcquireSRWLockExclusive(&process_wide);
}

void process_unlock(void) {
    ReleaseSRWLockExclusive(&process_wide);
}

/* The threads of libuv's pool outlive every runtime, so a DLL that has their code must never be unloaded. */
static void stay_loaded(void) {
    HMODULE self;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (LPCWSTR)(void *)&process_wide, &self);
}

/* On Windows, a libuv loop uses handles and not descriptors, so there is nothing to count. The DLL is pinned
 * here because no job can start before a loop has been opened. */
bool process_open_descriptors(int count, bool (*open_them)(void *context), void *context) {
    (void)count;
    stay_loaded();
    process_lock();
    bool opened = open_them(context);
    process_unlock();
    return opened;
}

void process_watch_forks(struct fork_watch *watch) {
    (void)watch;
}

void process_unwatch_forks(struct fork_watch *watch) {
    (void)watch;
}

enum { FLUSH_MS = 1000 };

static DWORD WINAPI flush_all(void *unused) {
    (void)unused;
    (void)fflush(stdout);
    (void)fflush(stderr);
    (void)fflush(NULL);
    return 0;
}

/* Windows has no way to try a stream's lock, so a helper thread takes the risk of waiting forever. */
void process_flush_streams(void) {
    HANDLE flusher = CreateThread(NULL, 0, flush_all, NULL, 0, NULL);
    if (!flusher) {
        (void)fflush(stdout);
        return;
    }
    WaitForSingleObject(flusher, FLUSH_MS);
    CloseHandle(flusher);
}

/* _Exit alone would still let each DLL clean up, which may need locks that a stuck thread holds. */
void process_exit_now(int status) {
    process_flush_streams();
    TerminateProcess(GetCurrentProcess(), (UINT)status);
    _Exit(status);
}

void process_call_at_exit(void (*handler)(int status)) {
    (void)handler;
}

/* ---- Fine timers ---- */

static void CALLBACK on_due(void *context, BOOLEAN timed_out) {
    (void)timed_out;
    const struct fine_timer *timer = context;
    timer->on_due(timer->context);
}

void fine_timer_set(struct fine_timer *timer, uint64_t nanoseconds) {
    if (!timer->timer) timer->timer = make_timer();
    if (!timer->timer) return;
    if (!timer->wait && !RegisterWaitForSingleObject(&timer->wait, timer->timer, on_due, timer, INFINITE,
                                                     WT_EXECUTEINWAITTHREAD))
        timer->wait = NULL;
    set_timer(timer->timer, nanoseconds);
}

void fine_timer_close(struct fine_timer *timer) {
    if (timer->wait) UnregisterWaitEx(timer->wait, INVALID_HANDLE_VALUE);
    if (timer->timer) CloseHandle(timer->timer);
    timer->timer = timer->wait = NULL;
}

#elif !defined(CORORT_NOW)

/* ---- Time ---- */

enum { NS_IN_A_SECOND = 1000000000, NS_IN_A_MILLISECOND = 1000000 };

/* Ctrl-C does not end a sleep on Windows, so every sleep is kept short. */
enum { LONGEST_SLEEP_NS = 50 * NS_IN_A_MILLISECOND };

uint64_t platform_now(void) {
    LARGE_INTEGER counter, frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    uint64_t count = (uint64_t)counter.QuadPart, rate = (uint64_t)frequency.QuadPart;
    return count / rate * NS_IN_A_SECOND + count % rate * NS_IN_A_SECOND / rate;
}

void platform_sleep(uint64_t nanoseconds) {
    if (nanoseconds > LONGEST_SLEEP_NS) nanoseconds = LONGEST_SLEEP_NS;
    HANDLE timer = make_timer();
    if (timer && set_timer(timer, nanoseconds))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep((DWORD)(nanoseconds / NS_IN_A_MILLISECOND + 1));
    if (timer) CloseHandle(timer);
}

#endif /* HAS_THREADS */
#endif /* _WIN32 */
