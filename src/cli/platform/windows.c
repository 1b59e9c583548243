/* The signals and streams of platform.h on Windows. Console events stand in for signals, and each event
 * arrives on a new thread. */
#include "../cli.h"
#include "../platform.h"

#ifdef _WIN32

#include <fcntl.h>
#include <io.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

/* ---- Signals ---- */

/* These are the POSIX numbers of the signals, so that an exit status means the same everywhere. */
enum { AS_SIGHUP = 1, AS_SIGINT = 2, AS_SIGPIPE = 13, AS_SIGTERM = 15 };

static _Atomic(corort *) runtime;
static HANDLE main_thread;
static atomic_int stop_signal;
static atomic_bool ctrl_c_lent, ctrl_c_pressed, puts_off_stop;
static atomic_ullong pressed_at_ms;
static bool writes_to_pipe;
static UINT code_page_before;

static void restore_code_page(void) {
    if (code_page_before) SetConsoleOutputCP(code_page_before);
}

/* Calls `interrupt` while the main thread is suspended, which is as safe as a signal handler on that
 * thread. */
static void interrupt_main_thread(void (*interrupt)(corort *rt)) {
    if (SuspendThread(main_thread) == (DWORD)-1) return;
    /* SuspendThread is only a request. Reading the registers waits until the thread has stopped. */
    CONTEXT registers = {.ContextFlags = CONTEXT_INTEGER};
    if (GetThreadContext(main_thread, &registers)) interrupt(atomic_load(&runtime));
    ResumeThread(main_thread);
    /* Cancelling the read also stops a script that is blocked in io.read. */
    CancelIoEx(GetStdHandle(STD_INPUT_HANDLE), NULL);
}

/* Returns true if the program's console takes this Ctrl-C. */
static bool offer_to_console(void) {
    if (!atomic_load(&ctrl_c_lent) || atomic_load(&stop_signal)) return false;
    if (!atomic_exchange(&ctrl_c_pressed, true)) atomic_store(&pressed_at_ms, GetTickCount64());
    if (GetTickCount64() - atomic_load(&pressed_at_ms) > CTRL_C_PATIENCE_MS) return false;
    interrupt_main_thread(corort_console_interrupt);
    return true;
}

static BOOL WINAPI on_console_event(DWORD event) {
    if (event == CTRL_C_EVENT && offer_to_console()) return TRUE;
    int number = event == CTRL_C_EVENT ? AS_SIGINT : event == CTRL_BREAK_EVENT ? AS_SIGTERM : AS_SIGHUP;
    int earlier = 0;
    if (atomic_compare_exchange_strong(&stop_signal, &earlier, number)) {
        if (!atomic_load(&puts_off_stop)) interrupt_main_thread(corort_interrupt);
    } else if (number != AS_SIGHUP) {
        restore_code_page();
        TerminateProcess(GetCurrentProcess(), (UINT)(EXIT_AFTER_SIGNAL + earlier));
    }
    /* When the console closes, Windows ends the process as soon as this handler returns, or after five
     * seconds. Sleeping gives the cleanups that time. */
    if (number == AS_SIGHUP) Sleep(INFINITE);
    return TRUE;
}

void signals_install(corort *rt, bool puts_off) {
    atomic_store(&puts_off_stop, puts_off);
    /* libuv adds its own handler on first use, which it could not do while ours sleeps. So it is used now. */
    (void)corort_now();
    main_thread = OpenThread(THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT, FALSE, GetCurrentThreadId());
    atomic_store(&runtime, rt);
    if (main_thread) SetConsoleCtrlHandler(on_console_event, TRUE);
}

bool signals_stop_is_put_off(void) {
    return atomic_load(&puts_off_stop) && atomic_load(&stop_signal);
}

void signals_detach(void) {
    atomic_store(&runtime, NULL);
}

int signals_stop(void) {
    int number = atomic_load(&stop_signal);
    return !number && signals_pipe_is_broken() ? AS_SIGPIPE : number;
}

bool signals_pipe_is_broken(void) {
    return writes_to_pipe && ferror(stdout);
}

bool signals_take_dump_request(void) {
    return false;
}

void signals_lend_ctrl_c(bool lent) {
    atomic_store(&ctrl_c_lent, lent);
}

bool signals_take_ctrl_c(void) {
    return atomic_exchange(&ctrl_c_pressed, false);
}

/* ---- Streams ---- */

/* A script's output is written byte for byte, as on other systems, and a console shows it as UTF-8. */
void streams_prepare(void) {
    (void)_setmode(_fileno(stdout), _O_BINARY);
    (void)_setmode(_fileno(stderr), _O_BINARY);
    (void)setvbuf(stderr, NULL, _IONBF, 0); /* Windows buffers stderr, unless it is a console. */
    writes_to_pipe = GetFileType(GetStdHandle(STD_OUTPUT_HANDLE)) == FILE_TYPE_PIPE;
    code_page_before = GetConsoleOutputCP();
    if (code_page_before && atexit(restore_code_page) == 0) SetConsoleOutputCP(CP_UTF8);
}

/* ---- Standard input ---- */

/* Windows cannot wait for a pipe, or for a console that is editing a line. So a separate thread reads the
 * input: one block each time that `asked` is set, after which it sets `answered`. */

enum { BLOCK_CHARACTERS = 1024, CTRL_Z = 26, LONGEST_WAIT_MS = 100 };

static HANDLE asked, answered;
static bool is_reading;
static char block[3 * BLOCK_CHARACTERS];
static int block_start, block_end;

void streams_mute(FILE *stream, bool muted) {
    static int originals[2];
    int number = _fileno(stream), *original = &originals[stream == stderr];
    if (number < 0 || muted == (*original > 0)) return;
    (void)fflush(stream);
    int replacement = muted ? _open("NUL", _O_WRONLY | _O_BINARY) : *original;
    if (replacement < 0) return;
    *original = muted ? _dup(number) : 0;
    if (*original >= 0) (void)_dup2(replacement, number);
    (void)_close(replacement);
}

bool streams_input_is_terminal(void) {
    DWORD mode;
    return GetConsoleMode(GetStdHandle(STD_INPUT_HANDLE), &mode);
}

/* Returns the number of bytes read into `block`, or STREAM_ENDED. A read that Ctrl-C ends returns 0, because
 * the input has not ended. */
static int read_block(void) {
    HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
    DWORD count = 0;
    if (!streams_input_is_terminal())
        return ReadFile(input, block, sizeof block, &count, NULL) && count ? (int)count : STREAM_ENDED;
    WCHAR characters[BLOCK_CHARACTERS];
    if (!ReadConsoleW(input, characters, BLOCK_CHARACTERS, &count, NULL))
        return GetLastError() == ERROR_OPERATION_ABORTED ? 0 : STREAM_ENDED;
    if (count && characters[0] == CTRL_Z) return STREAM_ENDED;
    return WideCharToMultiByte(CP_UTF8, 0, characters, (int)count, block, sizeof block, NULL, NULL);
}

static DWORD WINAPI serve_requests(void *unused) {
    (void)unused;
    while (WaitForSingleObject(asked, INFINITE) == WAIT_OBJECT_0) {
        block_end = read_block();
        SetEvent(answered);
    }
    return 0;
}

static bool start_reader(void) {
    asked = CreateEventW(NULL, FALSE, FALSE, NULL);
    answered = CreateEventW(NULL, FALSE, FALSE, NULL);
    HANDLE thread = asked && answered ? CreateThread(NULL, 0, serve_requests, NULL, 0, NULL) : NULL;
    return thread && CloseHandle(thread);
}

bool streams_wait_for_input(double seconds) {
    if (!asked && !start_reader()) block_end = STREAM_ENDED;
    if (!is_reading && block_start != block_end) return true;
    if (!is_reading) SetEvent(asked);
    block_start = 0;
    do {
        DWORD milliseconds = (DWORD)fmin(ceil(seconds * 1000), LONGEST_WAIT_MS);
        is_reading = WaitForSingleObject(answered, milliseconds) != WAIT_OBJECT_0;
    } while (is_reading && seconds == INFINITY && !signals_stop());
    return !is_reading;
}

int streams_read(char *bytes, int capacity, double seconds) {
    if (!streams_wait_for_input(seconds)) return 0;
    if (block_end == STREAM_ENDED) return STREAM_ENDED;
    int count = block_end - block_start < capacity ? block_end - block_start : capacity;
    memcpy(bytes, block + block_start, (size_t)count);
    block_start += count;
    return count;
}

#endif
