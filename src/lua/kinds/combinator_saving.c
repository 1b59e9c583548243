/* Saving and loading combinators and their entries. */
#include "lua/kinds/combinator.h"
#include "lua/runtime/archive.h"
#include "lua/runtime/handle.h"

/* Each entry that is loaded adds itself to `pending`. */
void combinator_persist(struct archive *archive, struct object *combinator) {
    lua_State *L = archive->L;
    struct tally *tally = tally_of(combinator);
    if (tally->postponed) archive_refuse(archive, "being set up", true);
    tally->how = (uint8_t)archive_name(archive, tally->how, COMBINATION_NAMES);
    tally->size = (uint32_t)archive_count(archive, tally->size);
    if (archive->loading) {
        tally->handle = object_push_handle(archive->rt, L, combinator);
        lua_pop(L, 1);
    }
    if (tally->how >= COMBINE_RACE && tally->how != COMBINE_ANY) return;
    archive_anchor(archive, &combinator->body);
    archive_anchor(archive, &combinator->subject);
    const struct vm *vm = &archive->rt->vm;
    archive_expect(archive, vm_item_type(vm, KEPT_ANCHORS, combinator->body) == LUA_TTABLE);
    archive_expect(archive,
                   !combinator->subject || vm_item_type(vm, KEPT_ANCHORS, combinator->subject) == LUA_TTABLE);
}

void entry_persist(struct archive *archive, struct object *entry) {
    lua_State *L = archive->L;
    struct object *combinator = object_of(entry->node.parent);
    struct entry *own = entry_of(entry);
    archive_expect(archive, combinator->node.kind == NODE_COMBINATOR && object_is_active(combinator));
    own->position = (uint32_t)archive_integer(archive, own->position, 1, tally_of(combinator)->size);
    if (!archive->loading) {
        struct node *target = own->target ? node_find(&archive->rt->scheduler, own->target) : NULL;
        if (!target || !object_push_handle(archive->rt, L, object_of(target))) lua_pushnil(L);
    }
    archive_value(archive);
    if (!archive->loading) {
        wait_push_subject(archive->rt, L, entry);
    } else {
        if (archive_has_type(archive, ANY_HANDLE)) own->target = handle_id(lua_touserdata(L, -1));
        lua_pop(L, 1);
        tally_of(combinator)->pending++;
    }
    archive_wait(archive, entry, entry->wait);
    archive_expect(archive, !archive->rt->waits[entry->wait]->continuation);
}
