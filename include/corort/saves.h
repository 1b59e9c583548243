/* Saving and loading the whole game, as corort.save does for scripts. docs/saving.md says what a save holds,
 * and how it meets changed code. A save also holds what config.save_state gives. */
#ifndef CORORT_SAVES_H
#define CORORT_SAVES_H

#include "base.h"
#include "buffers.h"

CORORT_BEGIN_C

/* Something in a save that the present code has no place for. The texts last only for the call. */
typedef struct corort_lost {
    const char *kind;        /* "task", "coroutine", "function" or "native". */
    const char *name, *file; /* Either may be NULL. */
    int line;
    const char *reason;
} corort_lost;

typedef struct corort_save_options {
    size_t size;
    /* The file to write or to read, or NULL for bytes. */
    const char *path;
    /* The text that signs the save. By default a file uses the key in its folder, and bytes one of the
     * process. */
    const char *key;
    /* The rest is for corort_load. With `trust`, a save that was signed with another key loads too. A forged
     * save can do whatever the game's Lua can. */
    bool trust;
    /* The running game is dropped without its cleanups, as suits one that was only started in order to load.
     */
    bool no_cleanups;
    /* A folder with old versions of the game's files, for the calls that cannot move to the new ones. */
    const char *old_code;
    /* The modules or files whose data files have changed, and then NULL. Their top levels run again. */
    const char *const *force;
    /* Returns true to drop what cannot go on, where the load would otherwise be refused. It must only decide,
     * and not call this library. */
    bool (*lost)(void *user, const corort_lost *about);
    void *user;
} corort_save_options;

/* Does what `require "corort.save"` does. Call it once the host's bindings are in place, and before the
 * game's scripts run, because that is when the host's own functions and userdata get their names. */
CORORT_API corort_status corort_enable_saves(corort *rt);

/* Saves the game. Call it between frames. Without a path it sets *bytes, which the caller must release with
 * corort_buffer_release; otherwise `bytes` may be NULL. `options` may be NULL.
 *
 * It returns CORORT_ERROR_BUSY if something that will end by itself is in the way, such as a job that is
 * using a channel, so that a later frame may do. It returns CORORT_ERROR_STATE for anything else that cannot
 * be saved, and CORORT_ERROR_FILE if the file cannot be written. The message says what and where, and the old
 * file stays. */
CORORT_API corort_status corort_save(corort *rt, const corort_save_options *options, corort_buffer **bytes);

/* Kills the running game, and puts the saved one in its place. Call it between frames. `bytes` is ignored if
 * the options have a path. It returns CORORT_ERROR_FILE if the save is refused, and after any failure the
 * running game is as it was. After a success all ids and pointers into Lua are stale, but for those of
 * unsaved services.
 *
 * A save.write of frame 0 waits for frame 1, a corort_save or a quit. So a game that was only started in
 * order to load replaces no file. If the load fails, corort_abandon ends that game without a quit. */
CORORT_API corort_status corort_load(corort *rt, const corort_save_options *options, const void *bytes,
                                     size_t size);

/* Returns true while config.restore_state is being called for a load, and not for a snapshot. */
CORORT_API bool corort_is_loading(const corort *rt);

/* Returns the id that the last load has given to what had the id `saved` in the saved game, or 0. What the
 * host had retained is retained again. config.restore_state may call this, and corort_is_loading. */
CORORT_API corort_id corort_loaded_id(const corort *rt, corort_id saved);

CORORT_END_C
#endif
