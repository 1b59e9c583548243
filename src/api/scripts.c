/* The API that turns text into code: compiling scripts from files and strings, and running the lines of a
 * console. */
#include "api/api.h"
#include "lua/driver/driver.h"
#include "lua/runtime/part.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* ---- Compiling ---- */

struct source_file {
    FILE *stream;
    size_t start, end; /* The unread range of `block`. */
    bool in_shebang;
    int error; /* The errno of the first read that failed, or 0. */
    char block[4096];
};

struct loading {
    const char *name;
    const char *text; /* NULL if the source is `file`. */
    struct source_file *file;
};

static void read_block(struct source_file *file) {
    file->start = 0;
    file->end = fread(file->block, 1, sizeof file->block, file->stream);
    if (ferror(file->stream) && !file->error) file->error = errno ? errno : EIO;
}

/* This is the lua_Reader for a file. It skips a shebang line but keeps its line end, so that lines keep their
 * numbers. */
static const char *read_source(lua_State *L, void *context, size_t *size) {
    (void)L;
    struct source_file *file = context;
    for (;; file->start++) {
        if (file->start == file->end) read_block(file);
        char next = file->block[file->start];
        if (!file->end || !file->in_shebang || next == '\n' || next == '\r') break;
    }
    file->in_shebang = false;
    *size = file->end - file->start;
    file->start = file->end;
    return file->block + file->end - *size;
}

static bool starts_with(const struct source_file *file, const char *prefix) {
    return file->end - file->start >= strlen(prefix) &&
           memcmp(file->block + file->start, prefix, strlen(prefix)) == 0;
}

/* Reads the first block, and skips a UTF-8 byte order mark. Returns what is wrong with the file, or NULL. */
static const char *check_file_start(struct source_file *file) {
    static const char BOM[] = "\xEF\xBB\xBF";
    read_block(file);
    bool has_early_zero = file->end >= 2 && (!file->block[0] || !file->block[1]);
    if (starts_with(file, "\xFF\xFE") || starts_with(file, "\xFE\xFF") || has_early_zero)
        return "it is saved as UTF-16; save it as UTF-8";
    if (starts_with(file, LUA_SIGNATURE)) return "it is precompiled; give the source";
    if (starts_with(file, BOM)) file->start += strlen(BOM);
    if (starts_with(file, "\x1B"))
        return "it begins with an escape character, as coloured terminal output does";
    file->in_shebang = starts_with(file, "#");
    return NULL;
}

static int compile(lua_State *L) {
    const struct loading *loading = vm_take_context(L);
    struct corort *rt = vm_find(L)->runtime;
    const char *name = lua_pushfstring(L, "@%s", loading->name);
    int text = rt->wants_texts && lua_pushstring(L, loading->text) ? lua_gettop(L) : 0;
    int status = loading->text ? luaL_loadbufferx(L, loading->text, strlen(loading->text), name, "t")
                               : lua_load(L, read_source, loading->file, name, "t");
    if (status != LUA_OK) vm_raise_top(L);
    CALL_PARTS(load_chunk, rt, L, NULL, text);
    return 1;
}

static corort_status load(corort *rt, lua_State *L, struct loading loading) {
    return vm_pcall(L, compile, &loading, 0, 1) ? CORORT_OK : api_fail_with_top(rt, L, CORORT_ERROR_SYNTAX);
}

static corort_status refuse_file(corort *rt, const char *path, const char *problem, int error) {
    char reason[128];
    if (!problem) problem = system_describe_error(error, reason, sizeof reason);
    return api_fail(rt, CORORT_ERROR_FILE, "cannot read %.800s: %s", path, problem);
}

corort_status corort_load_file(corort *rt, struct lua_State *L, const char *path) {
    TRY(api_enter_with(rt, L));
    if (!path) return api_fail(rt, CORORT_ERROR_ARGUMENT, "the path is NULL");
    struct source_file file = {.stream = fopen(path, "rb")};
    if (!file.stream) return refuse_file(rt, path, NULL, errno);
    const char *problem = check_file_start(&file);
    corort_status status = problem ? CORORT_ERROR_FILE : load(rt, L, (struct loading){path, NULL, &file});
    (void)fclose(file.stream);
    if (!problem && !file.error) return status;
    if (status == CORORT_OK) lua_pop(L, 1);
    return refuse_file(rt, path, problem, file.error);
}

corort_status corort_load_string(corort *rt, struct lua_State *L, const char *source, const char *name) {
    TRY(api_enter_with(rt, L));
    if (!source) return api_fail(rt, CORORT_ERROR_ARGUMENT, "the source is NULL");
    return load(rt, L, (struct loading){name ? name : "script", source, NULL});
}

/* ---- The console ---- */

/* builtin/console.lua turns the text into a function. The code here runs that function as a task, and can
 * stop it. */

/* corort_console_interrupt runs in a signal handler, perhaps while the tree is being changed. So its walk up
 * the owners is bounded. */
enum { MOST_OWNERS = 200 };

struct submission {
    const char *line;
    corort_reply reply;
    void *user;
    int slot; /* The line's index in the driver's `console_lines`. */
};

static int send_reply(lua_State *L) {
    static const char *const kinds[] = {"results", "nothing", "error", "unfinished", NULL};
    const struct submission *submission = lua_touserdata(L, lua_upvalueindex(1));
    corort_reply_kind kind = (corort_reply_kind)luaL_checkoption(L, 1, NULL, kinds);
    submission->reply(submission->user, kind, luaL_optstring(L, 2, ""));
    return 0;
}

/* The line's task calls this to record its own id. corort_spawn gives the id only after the task's first
 * wait, which an endless loop never reaches. */
static int note_start(lua_State *L) {
    const struct submission *submission = lua_touserdata(L, lua_upvalueindex(1));
    struct corort *rt = corort_from_lua(L);
    if (rt) driver_of(rt)->console_lines[submission->slot] = corort_current(rt);
    return 0;
}

static int prepare_line(lua_State *L) {
    const struct submission *given = vm_take_context(L);
    struct submission *submission = lua_newuserdatauv(L, sizeof *submission, 0);
    *submission = *given;
    vm_push(L);
    lua_pushcclosure(L, builtin_console, 1);
    lua_pushstring(L, given->line);
    lua_pushvalue(L, 1);
    lua_pushcclosure(L, send_reply, 1);
    lua_pushvalue(L, 1);
    lua_pushcclosure(L, note_start, 1);
    lua_call(L, 3, 1);
    return 1;
}

static bool is_running(corort *rt, int slot) {
    corort_id id = driver_of(rt)->console_lines[slot];
    const struct node *line = id ? node_find(&rt->scheduler, id) : NULL;
    return line && node_is_active(line);
}

corort_status corort_console(corort *rt, const char *line, corort_reply reply, void *user,
                             corort_task *task) {
    if (task) *task = 0;
    TRY(api_enter(rt));
    TRY(api_require(rt, reply || !line, "the reply function is NULL"));
    struct submission submission = {line, reply, user, 0};
    while (line && is_running(rt, submission.slot))
        if (++submission.slot == MOST_CONSOLE_LINES)
            return api_fail(rt, CORORT_ERROR_STATE, "%d lines are running already", MOST_CONSOLE_LINES);
    for (int slot = 0; !line && slot < MOST_CONSOLE_LINES; slot++)
        if (is_running(rt, slot)) TRY(corort_kill(rt, driver_of(rt)->console_lines[slot]));
    lua_State *L = api_thread(rt);
    if (!vm_pcall(L, prepare_line, &submission, 0, 1)) return api_fail_with_top(rt, L, CORORT_ERROR_STATE);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        return CORORT_OK;
    }
    corort_spawn_options options = CORORT_INIT(corort_spawn_options);
    options.name = options.file = "console";
    options.line = 1;
    return corort_spawn(rt, L, 0, &options, task);
}

void corort_console_interrupt(corort *rt) {
    if (!rt || !runtime_is_in_script(rt) || !rt->context.self) return;
    const struct node *node = &rt->context.self->node;
    for (int owners = 0; node && owners < MOST_OWNERS; node = node->parent, owners++)
        for (int slot = 0; slot < MOST_CONSOLE_LINES; slot++)
            if (node_id(node) == driver_of(rt)->console_lines[slot] && node_is_active(node))
                guard_unwind(&rt->vm.guard);
}
