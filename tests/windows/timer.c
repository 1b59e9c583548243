/* The fine timer rings once for its latest setting. */
#include "base/platform.h"

#include <stdio.h>

#ifdef _WIN32
#include <windows.h>

static void ring(void *rings) {
    ReleaseSemaphore(rings, 1, NULL);
}

int main(void) {
    static const uint64_t HOUR_NS = 3600000000000;
    HANDLE rings = CreateSemaphoreW(NULL, 0, 100, NULL);
    struct fine_timer timer = {.on_due = ring, .context = rings};
    for (int i = 0; i < 20; i++) {
        fine_timer_set(&timer, HOUR_NS);
        fine_timer_set(&timer, 500000);
        WaitForSingleObject(rings, INFINITE);
    }
    fine_timer_set(&timer, HOUR_NS);
    fine_timer_close(&timer);
    if (WaitForSingleObject(rings, 0) == WAIT_TIMEOUT) return 0;
    puts("the timer rang more often than it was due");
    return 1;
}
#endif
