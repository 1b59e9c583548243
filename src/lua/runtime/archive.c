#include "lua/runtime/archive.h"

#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"

#include <math.h>
#include <string.h>

/* ---- Refusing ---- */

void archive_expect(const struct archive *archive, bool holds) {
    if (!holds && archive->loading) vm_raise_damaged(archive->L);
}

void archive_refuse(const struct archive *archive, const char *what, bool passes) {
    char text[WHERE_SIZE] = "";
    if (archive->object) {
        words_add_object(archive->rt, text, archive->object);
        words_add(text, ", which is ");
    }
    words_add(text, "%s", what);
    vm_raise_refusal(archive->L, text, passes);
}

/* ---- Single values ---- */

/* A record stands for nil in itself. So it has no holes, and a read beyond its end can be told from a nil. */
void archive_value(struct archive *archive) {
    lua_State *L = archive->L;
    if (!archive->loading) {
        if (lua_isnil(L, -1)) lua_copy(L, archive->record, -1);
        lua_rawseti(L, archive->record, ++archive->position);
        return;
    }
    int type = lua_rawgeti(L, archive->record, ++archive->position);
    archive_expect(archive, type != LUA_TNIL);
    if (type != LUA_TTABLE || !lua_rawequal(L, -1, archive->record)) return;
    lua_pop(L, 1);
    lua_pushnil(L);
}

/* Lua's numbers may have only 32 bits. One that they cannot hold is stored as a string of eight bytes. */
static void push_bits(lua_State *L, uint64_t bits) {
    char bytes[sizeof bits];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)(bits >> 8 * i);
    lua_pushlstring(L, bytes, sizeof bytes);
}

static uint64_t bits_on_top(const struct archive *archive) {
    uint64_t bits = 0;
    archive_expect(archive,
                   lua_type(archive->L, -1) == LUA_TSTRING && lua_rawlen(archive->L, -1) == sizeof bits);
    const unsigned char *bytes = (const unsigned char *)lua_tostring(archive->L, -1);
    for (size_t i = 0; i < sizeof bits; i++) bits |= (uint64_t)bytes[i] << 8 * i;
    return bits;
}

int64_t archive_integer(struct archive *archive, int64_t value, int64_t least, int64_t most) {
    lua_State *L = archive->L;
    if (archive->loading) {
        lua_rawgeti(L, archive->record, ++archive->position);
        value = lua_isinteger(L, -1) ? lua_tointeger(L, -1) : (int64_t)bits_on_top(archive);
        lua_pop(L, 1);
        archive_expect(archive, value >= least && value <= most);
        return value;
    }
    if ((lua_Integer)value == value)
        lua_pushinteger(L, (lua_Integer)value);
    else
        push_bits(L, (uint64_t)value);
    lua_rawseti(L, archive->record, ++archive->position);
    return value;
}

double archive_number(struct archive *archive, double value, double least, double most) {
    lua_State *L = archive->L;
    union {
        double number;
        uint64_t bits;
    } wide = {value};
    if (archive->loading) {
        if (lua_rawgeti(L, archive->record, ++archive->position) == LUA_TNUMBER)
            wide.number = lua_tonumber(L, -1);
        else
            wide.bits = bits_on_top(archive);
        lua_pop(L, 1);
        archive_expect(archive,
                       (wide.number >= least && wide.number <= most) || (isinf(least) && isinf(most)));
        return wide.number;
    }
    if (!wide.bits)
        lua_pushinteger(L, 0); /* It takes one byte, where a float takes nine. */
    else if (sizeof(lua_Number) >= sizeof value)
        lua_pushnumber(L, (lua_Number)value);
    else
        push_bits(L, wide.bits);
    lua_rawseti(L, archive->record, ++archive->position);
    return value;
}

bool archive_flag(struct archive *archive, bool value) {
    return archive_integer(archive, value, 0, 1);
}

int archive_name(struct archive *archive, int value, const char *const names[]) {
    lua_State *L = archive->L;
    if (!archive->loading) lua_pushstring(L, names[value]);
    archive_value(archive);
    if (!archive->loading) return value;
    const char *name = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "?";
    for (value = 0; names[value] && (names[value][0] != name[0] || strcmp(names[value], name) != 0);) value++;
    archive_expect(archive, names[value]);
    lua_pop(L, 1);
    return value;
}

/* Pops a value, which may be nil, into an anchor. */
static void load_anchor(const struct archive *archive, anchor *number) {
    struct corort *rt = archive->rt;
    anchor_drop(&rt->anchors, number);
    if (lua_isnil(archive->L, -1)) {
        lua_pop(archive->L, 1);
        return;
    }
    runtime_reserve(rt, archive->L, 1);
    *number = anchor_add(&rt->anchors, archive->L);
}

void archive_anchor(struct archive *archive, anchor *number) {
    if (!archive->loading && *number) anchor_push(&archive->rt->anchors, archive->L, *number);
    if (!archive->loading && !*number) lua_pushnil(archive->L);
    archive_value(archive);
    if (archive->loading) load_anchor(archive, number);
}

void archive_user_value(struct archive *archive, int index, int user_value) {
    if (!archive->loading) lua_getiuservalue(archive->L, index, user_value);
    archive_value(archive);
    if (archive->loading) lua_setiuservalue(archive->L, index, user_value);
}

void archive_user_name(struct archive *archive, int index, int user_value) {
    archive_user_value(archive, index, user_value);
    int type = lua_getiuservalue(archive->L, index, user_value);
    archive_expect(archive, type == LUA_TSTRING || type <= LUA_TNIL);
    lua_pop(archive->L, 1);
}

/* ---- Several values ---- */

enum pack archive_pack(struct archive *archive, enum pack pack) {
    lua_State *L = archive->L;
    int first = lua_gettop(L);
    int count = (int)archive_count(archive, archive->loading ? 0 : vm_unpack(L, pack));
    for (int i = 0; i < count; i++) {
        vm_need_stack(L, LUA_MINSTACK);
        if (!archive->loading) lua_pushvalue(L, first + i);
        archive_value(archive);
    }
    if (archive->loading) return vm_pack(L, count);
    lua_pop(L, count);
    return pack;
}

static bool is_hosts_watcher(const struct archive *archive, lua_Integer i) {
    lua_rawgeti(archive->L, -1, i + 1);
    lua_CFunction function = lua_tocfunction(archive->L, -1);
    lua_pop(archive->L, 1);
    return function && function == archive->rt->hosts_watcher;
}

static void save_watchers(struct archive *archive) {
    lua_State *L = archive->L;
    lua_Integer length = lua_istable(L, -1) ? (lua_Integer)lua_rawlen(L, -1) : 0, count = 0;
    for (lua_Integer i = 1; i < length; i += 2) count += !is_hosts_watcher(archive, i);
    archive_count(archive, count);
    for (lua_Integer i = 1; i < length; i += 2) {
        for (int half = 0; half < 2 && !is_hosts_watcher(archive, i); half++) {
            lua_rawgeti(L, -1, i + half);
            archive_value(archive);
        }
    }
    lua_pop(L, 1);
}

void archive_watchers(struct archive *archive) {
    lua_State *L = archive->L;
    if (!archive->loading) {
        save_watchers(archive);
        return;
    }
    lua_Integer count = archive_count(archive, 0);
    if (count)
        lua_createtable(L, 2, 0);
    else
        lua_pushnil(L);
    for (lua_Integer i = 1; i <= 2 * count; i++) {
        archive_value(archive);
        bool is_owner = lua_isboolean(L, -1) || archive_has_type(archive, ANY_HANDLE | 1 << TYPE_SCOPE);
        archive_expect(archive, i % 2 ? is_owner : !lua_isnil(L, -1));
        lua_rawseti(L, -2, i);
    }
}

void archive_outcome(struct archive *archive, int index, enum status status) {
    static const char *const ends[] = {"done", "failed", "cancelled", NULL};
    lua_State *L = archive->L;
    struct handle *handle = lua_touserdata(L, index);
    status = STATUS_DONE + archive_name(archive, (int)status - STATUS_DONE, ends);
    enum pack pack = PACK_NONE;
    if (status == STATUS_DONE) {
        if (!archive->loading) pack = vm_pack(L, push_results(L, index, handle));
        pack = archive_pack(archive, pack);
    } else {
        if (!archive->loading && status == STATUS_FAILED) lua_getiuservalue(L, index, 1);
        if (!archive->loading && status != STATUS_FAILED) tombstone_push(archive->rt, L, index);
        archive_value(archive);
    }
    if (!archive->loading) return;
    archive_expect(archive, status != STATUS_CANCELLED || lua_type(L, -1) == LUA_TSTRING);
    lua_setiuservalue(L, index, 1);
    handle->status = status;
    handle->pack = pack;
}

/* ---- Waits ---- */

#define WAIT_NAME(number, operations, name) name,
static const char *const WAIT_NAMES[] = {"none", WAIT_KINDS(WAIT_NAME) NULL};
#undef WAIT_NAME

static void archive_skippable(struct archive *archive, struct object *waiter) {
    lua_State *L = archive->L;
    if (!archive_flag(archive, waiter->traits & TRAIT_SKIPPABLE)) return;
    vm_push_kept(&archive->rt->vm, L, KEPT_SKIPPABLE);
    if (!archive->loading) lua_rawgeti(L, -1, (lua_Integer)handle_slot(waiter));
    archive_value(archive);
    if (archive->loading) {
        const struct instruction *instruction = lua_touserdata(L, -1);
        archive_expect(archive, archive_has_type(archive, 1 << TYPE_INSTRUCTION) &&
                                    instruction->operation == DO_SKIPPABLE);
        lua_rawseti(L, -2, (lua_Integer)handle_slot(waiter));
        waiter->traits |= TRAIT_SKIPPABLE;
    }
    lua_pop(L, 1);
}

/* Checks the subject on top, and pops it into the waiter. */
static void load_subject(struct archive *archive, struct object *waiter, enum wait wait, bool claims) {
    const struct wait_kind *kind = archive->rt->waits[wait];
    lua_State *L = archive->L;
    archive_expect(archive, lua_isnil(L, -1) == !kind->try_end && (!claims || kind->claim));
    archive_expect(archive, !kind->subjects || archive_has_type(archive, kind->subjects));
    lua_pushvalue(L, -1);
    load_anchor(archive, &waiter->subject);
    waiter->wait = (uint8_t)wait;
    if (claims) {
        kind->claim(archive->rt, L);
        waiter->traits |= TRAIT_CLAIM;
    }
    lua_pop(L, 1);
}

void archive_wait(struct archive *archive, struct object *waiter, enum wait wait) {
    enum pack pack = wait >= WAIT_VALUES ? (enum pack)(wait - WAIT_VALUES) : PACK_NONE;
    wait = (enum wait)archive_name(archive, (int)(wait - pack), WAIT_NAMES);
    /* These are stored in other ways, or keep a game from being saved. */
    archive_expect(archive, wait && wait != WAIT_READY && wait != WAIT_START && wait != WAIT_UNTIL &&
                                wait != WAIT_SWITCH);
    if (wait == WAIT_VALUES)
        wait += archive_pack(archive, pack);
    else
        archive_value(archive);
    bool claims = archive_flag(archive, waiter->traits & TRAIT_CLAIM);
    if (archive->loading) load_subject(archive, waiter, wait, claims);
    archive_skippable(archive, waiter);
}

/* ---- Handles ---- */

static const struct kind *kind_of_type(const struct corort *rt, enum type type) {
    return rt->kinds[type == TYPE_HANDLE     ? NODE_TASK
                     : type == TYPE_THREADED ? NODE_JOB
                                             : type - TYPE_OF_KIND];
}

static void make_handle(struct corort *rt, lua_State *L, enum type type) {
    size_t size = kind_of_type(rt, type)->handle_size;
    struct handle *handle = vm_new(&rt->vm, L, type, size ? size : sizeof *handle, HANDLE_NAME);
    handle->status = STATUS_CANCELLED;
}

/* A handle of something that is active, and yet has no record of a node, loads as cancelled. */
static void persist_handle(struct archive *archive, int index) {
    struct corort *rt = archive->rt;
    const struct kind *kind = kind_of_type(rt, vm_type(&rt->vm, archive->L, index));
    enum status status = status_at(rt, archive->L, index);
    archive_user_name(archive, index, HANDLE_NAME);
    if (kind->persist_handle) kind->persist_handle(archive, lua_touserdata(archive->L, index));
    if (archive_flag(archive, status > STATUS_PAUSED)) archive_outcome(archive, index, status);
}

const struct saved_type HANDLE_SAVED_TYPE = {make_handle, persist_handle};

/* ---- Failures ---- */

static void make_failure(struct corort *rt, lua_State *L, enum type type) {
    struct failure *failure = vm_new(&rt->vm, L, type, sizeof *failure, 1);
    list_init(&failure->link);
    lua_newtable(L);
    lua_setiuservalue(L, -2, 1);
}

static void persist_failure(struct archive *archive, int index) {
    static const char *const fields[] = {"error", "traceback", "label", "name", "started_at", "owners"};
    lua_State *L = archive->L;
    struct failure *failure = lua_touserdata(L, index);
    failure->handled = archive_flag(archive, failure->handled);
    failure->stopped = archive_flag(archive, failure->stopped);
    failure_push_report(L, index);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!archive->loading) lua_getfield(L, -1, fields[i]);
        archive_value(archive);
        if (!archive->loading) continue;
        archive_expect(archive, !i || lua_isnil(L, -1) || lua_type(L, -1) == LUA_TSTRING);
        lua_setfield(L, -2, fields[i]);
    }
    lua_pop(L, 1);
}

const struct saved_type FAILURE_SAVED_TYPE = {make_failure, persist_failure};

/* ---- Instructions ---- */

static void make_instruction(struct corort *rt, lua_State *L, enum type type) {
    (void)type;
    instruction_push(rt, L, DO_SKIPPABLE)->operation = DO_NEXT_FRAME; /* It has both user values. */
}

static void persist_instruction(struct archive *archive, int index) {
    static const char *const operations[] = {[DO_NEXT_FRAME] = "next_frame",
                                             [DO_SECONDS] = "seconds",
                                             [DO_BEAT] = "beat",
                                             [DO_REAL_SECONDS] = "real_seconds",
                                             [DO_FRAMES] = "frames",
                                             [DO_CONTINUE] = "continue",
                                             [DO_BUDGET] = "budget",
                                             [DO_VISIT] = "visit",
                                             [DO_WHEN] = "when",
                                             [DO_WHEN_NOT] = "when_not",
                                             [DO_WHEN_EVERY] = "when_every",
                                             [DO_WHEN_NOT_EVERY] = "when_not_every",
                                             [DO_SHIELD] = "shield",
                                             [DO_SKIPPABLE] = "skippable",
                                             NULL};
    lua_State *L = archive->L;
    struct instruction *instruction = lua_touserdata(L, index);
    enum operation operation = (enum operation)archive_name(archive, (int)instruction->operation, operations);
    if (operation == DO_FRAMES) {
        instruction->frames = (lua_Integer)archive_integer(archive, instruction->frames, 0, LUA_MAXINTEGER);
    } else if (operation == DO_VISIT) {
        instruction->segment = (enum segment)archive_name(archive, (int)instruction->segment, SEGMENT_NAMES);
    } else if (operation == DO_SKIPPABLE) {
        if (!archive->loading) lua_getiuservalue(L, index, 2);
        instruction->pack = archive_pack(archive, instruction->pack);
        if (archive->loading) lua_setiuservalue(L, index, 2);
    } else {
        instruction->seconds = archive_number(archive, instruction->seconds, -INFINITY, INFINITY);
    }
    if (operation >= DO_WHEN) archive_user_value(archive, index, 1);
    instruction->operation = operation;
}

const struct saved_type INSTRUCTION_SAVED_TYPE = {make_instruction, persist_instruction};
