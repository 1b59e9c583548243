/* Channels. One keeps its values in a Lua table until a worker gets it, and from then on in a shared channel.
 *
 * A receiver that is woken takes its value only when it runs, so one that is killed first takes none. */
#ifndef CORORT_LUA_KINDS_CHANNEL_H
#define CORORT_LUA_KINDS_CHANNEL_H

#include "lua/kinds/channel_end.h"

/* These two may raise. With `entitled`, the caller need not let those that were woken go first. */
/* Pushes the next value, or nil if it is closed and drained. False if the caller would have to wait. */
bool channel_receive(struct vm *vm, lua_State *L, int index, bool entitled);
/* False if it is full or closed. `label` is what an error calls the value. */
bool channel_offer(struct vm *vm, lua_State *L, int index, int value, bool entitled, const char *label);

/* As the runtime sees it, or with NULL a worker. */
struct channel_view channel_end_look(const struct channel_end *end, struct corort *rt);

void channel_shut(struct vm *vm, struct channel_end *end);
/* Closes the channel of the feed at that index, if it is still there. */
void channel_shut_fed(struct corort *rt, lua_State *L, int feed);
/* Wakes as many waiters as can go on. */
void channel_wake(struct corort *rt, struct channel_end *end);

/* A wait_kind's give_up, for a receiver. */
void channel_give_up_value(struct corort *rt, lua_State *L, bool pass_on);
/* As wait_refuse, for a call on the channel at index 1. */
_Noreturn void channel_refuse_wait(struct corort *rt, lua_State *L, const char *call, const char *state);
/* Ends a worker's leg until the channel at index 1 can go on, or until `deadline` unless that is 0. The next
 * leg calls `retry`. */
int channel_block(lua_State *L, bool sending, uint64_t deadline, lua_KFunction retry);

/* For one that came in the mail. */
void channel_deliver(struct corort *rt, struct channel *channel);

extern const struct library_part CHANNEL_LIBRARY;

#endif
