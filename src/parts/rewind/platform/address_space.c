/* The address_space functions of arena.h, for Windows, WebAssembly and POSIX. */
#define _DEFAULT_SOURCE  /* NOLINT: MAP_ANONYMOUS and madvise */
#define _DARWIN_C_SOURCE /* NOLINT */
#include "parts/rewind/arena.h"

#include <stdint.h>

#if defined(_WIN32)

#define WIN32_LEAN_AND_MEAN 1
#include <windows.h>

/* Windows cannot release a piece of a reservation, so the padding for alignment stays reserved. It costs only
 * addresses. */
void *address_space_reserve(size_t size, size_t alignment) {
    char *start = VirtualAlloc(NULL, size + alignment, MEM_RESERVE, PAGE_NOACCESS);
    return start ? start + (alignment - (uintptr_t)start % alignment) % alignment : NULL;
}

void *address_space_reserve_at(void *address, size_t size) {
    return VirtualAlloc(address, size, MEM_RESERVE, PAGE_NOACCESS);
}

bool address_space_commit(void *piece, size_t size, bool huge) {
    (void)huge;
    return VirtualAlloc(piece, size, MEM_COMMIT, PAGE_READWRITE) != NULL;
}

void address_space_release(void *range, size_t size) {
    (void)size;
    MEMORY_BASIC_INFORMATION region;
    if (VirtualQuery(range, &region, sizeof region)) VirtualFree(region.AllocationBase, 0, MEM_RELEASE);
}

#elif defined(__EMSCRIPTEN__)

#include <stdlib.h>

/* WebAssembly has one linear memory, so a reservation is an ordinary block. */
void *address_space_reserve(size_t size, size_t alignment) {
    void *range;
    return posix_memalign(&range, alignment, size) ? NULL : range;
}

void *address_space_reserve_at(void *address, size_t size) {
    (void)address, (void)size;
    return NULL;
}

bool address_space_commit(void *piece, size_t size, bool huge) {
    (void)piece, (void)size, (void)huge;
    return true;
}

void address_space_release(void *range, size_t size) {
    (void)size;
    free(range);
}

#else

#include <sys/mman.h>

void *address_space_reserve(size_t size, size_t alignment) {
    char *start = mmap(NULL, size + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    size_t lead = (alignment - (uintptr_t)start % alignment) % alignment;
    if (lead) munmap(start, lead);
    munmap(start + lead + size, alignment - lead);
    return start + lead;
}

void *address_space_reserve_at(void *address, size_t size) {
    void *range = mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (range != address && range != MAP_FAILED) munmap(range, size);
    return range == address ? range : NULL;
}

bool address_space_commit(void *piece, size_t size, bool huge) {
    (void)huge;
#ifdef MADV_HUGEPAGE
    if (huge) madvise(piece, size, MADV_HUGEPAGE);
#endif
    return mprotect(piece, size, PROT_READ | PROT_WRITE) == 0;
}

void address_space_release(void *range, size_t size) {
    munmap(range, size);
}

#endif
