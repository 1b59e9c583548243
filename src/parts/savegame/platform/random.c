#define _DEFAULT_SOURCE /* NOLINT: getentropy */
#define _CRT_RAND_S     /* NOLINT: rand_s */

#include "parts/savegame/savegame.h"

#if defined(_WIN32)
#include <stdlib.h>

bool random_bytes(unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        unsigned number;
        if (rand_s(&number) != 0) return false;
        bytes[i] = (unsigned char)number;
    }
    return true;
}
#else
#include <sys/random.h>
#include <unistd.h>

bool random_bytes(unsigned char *bytes, size_t size) {
    return getentropy(bytes, size) == 0;
}
#endif
