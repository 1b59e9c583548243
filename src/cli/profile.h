/* --profile: spans summed by name, and the lengths of frames. */
#ifndef CORORT_CLI_PROFILE_H
#define CORORT_CLI_PROFILE_H

#include <corort/corort.h>
#include <stdio.h>

struct profile;

/* NULL without memory. */
struct profile *profile_open(void);
void profile_add(struct profile *profile, const corort_span *span);
void profile_print_and_close(struct profile *profile, FILE *out);

#endif
