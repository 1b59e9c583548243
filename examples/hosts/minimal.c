/* The smallest host: runs a script at 60 frames a second, until nothing is left. */
#include <corort/corort.h>
#include <stdio.h>

int main(int argc, char **argv) {
    corort *rt;
    if (corort_create(NULL, &rt) != CORORT_OK) return 1;

    corort_status status = corort_spawn_file(rt, argc > 1 ? argv[1] : "minimal.lua", NULL);
    if (status != CORORT_OK) fprintf(stderr, "%s\n", corort_last_error(rt));
    corort_run(rt, NULL);

    corort_destroy(rt);
    return status == CORORT_OK ? 0 : 1;
}
