/* Compiling scripts. */
#include "api/call.h"
#include "lua/runtime/part.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct source_file {
    FILE *stream;
    size_t start, end; /* what is left of the block */
    bool in_shebang;
    int error;
    char block[4096];
};

struct loading {
    const char *name;
    const char *text; /* or else `file` */
    struct source_file *file;
};

static void read_block(struct source_file *file) {
    file->start = 0;
    file->end = fread(file->block, 1, sizeof file->block, file->stream);
    if (ferror(file->stream) && !file->error) file->error = errno ? errno : EIO;
}

/* The shebang's line end stays, so that lines keep their numbers. */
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

/* Returns what is wrong with the file, or NULL. */
static const char *look_at_start(struct source_file *file) {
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
    const char *name = lua_pushfstring(L, "@%s", loading->name);
    int status = loading->text ? luaL_loadbufferx(L, loading->text, strlen(loading->text), name, "t")
                               : lua_load(L, read_source, loading->file, name, "t");
    if (status != LUA_OK) vm_raise_top(L);
    CALL_PARTS(load_chunk, vm_find(L)->runtime, L, NULL);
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
    const char *problem = look_at_start(&file);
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
