/* SIGINT, SIGTERM and SIGUSR1. */
#ifndef CORORT_CLI_SIGNALS_H
#define CORORT_CLI_SIGNALS_H

#include <corort/corort.h>

void signals_install(corort *rt);
/* For before the runtime is destroyed. */
void signals_detach(void);

/* SIGINT or SIGTERM, if one has come; else 0. */
int signals_stop(void);
/* Whether SIGUSR1 has come since the last call. */
bool signals_take_dump_request(void);

#endif
