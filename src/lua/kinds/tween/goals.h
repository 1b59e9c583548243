/* Checks a tween's goals against its target, and makes a draft of its fields. The draft's Lua values wait on
 * the stack, so an error leaves nothing to free. Getters are called in order of name. */
#ifndef CORORT_LUA_KINDS_TWEEN_GOALS_H
#define CORORT_LUA_KINDS_TWEEN_GOALS_H

#include "lua/kinds/tween/request.h"

/* A number, or else a place on the stack. */
struct draft_value {
    double number;
    int index;
    bool is_integer;
};

struct draft_field {
    struct draft_value goal, present, given;
    union {
        const char *name;
        double number;
        const void *address;
    } as;
    const struct cached_key *cached_key;
    int key;
    uint32_t parent, first, count;
    uint8_t key_type, form;
    bool has_given;
};

enum { FEW_FIELDS = 4 };

struct draft {
    struct draft_field *fields;
    uint32_t count, capacity, top_count;
    uint32_t anchors; /* the most that its record can need */
    bool detailed;
    struct draft_field few[FEW_FIELDS];
};

/* These run getters and arithmetic, and may raise. */
void draft_goals(lua_State *L, const struct tween_request *request, struct draft *draft);
/* For a value tween, whose `from` and `goals` are single values. */
void draft_lone_value(lua_State *L, const struct tween_request *request, struct draft *draft);

/* Replaces the key and the path on top, which is "" for a field of the target, with the longer path. */
void path_extend(lua_State *L);

#endif
