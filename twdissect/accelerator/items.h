/* Finds a snapshot's items by their key. teeworlds/codec/packed_items.py describes how they are packed. */

#include "native.h"

typedef struct {
    uint32_t key, size;
    const uint32_t *values, *added; /* NULL once it is removed; what a delta adds to it, or NULL */
} Item;

/* `slots` is a hash table of places in `list`, counted from 1. It is never more than half full. */
typedef struct {
    Item *list;
    uint32_t *slots, count;
    uint64_t multiplier; /* random, so that no sender can choose keys that collide */
    int bits;
} Items;

static inline uint32_t *slot_for(const Items *items, uint32_t key) {
    uint64_t mixed = key * items->multiplier;
    size_t index = (mixed ^ mixed >> 32) * items->multiplier >> (64 - items->bits);
    while (items->slots[index] && items->list[items->slots[index] - 1].key != key)
        index = (index + 1) & (((size_t)1 << items->bits) - 1);
    return &items->slots[index];
}

static inline Item *find_item(const Items *items, uint32_t key) {
    uint32_t place = *slot_for(items, key);
    return place ? &items->list[place - 1] : NULL;
}

static inline Item *append_item(Items *items, Item item) {
    items->list[items->count++] = item;
    *slot_for(items, item.key) = items->count;
    return &items->list[items->count - 1];
}

/* Leaves `room` for more items. The caller frees `list`, whether this succeeds or not. */
static inline bool open_items(Items *items, PyObject *packed, PyObject *multiplier, size_t room) {
    int64_t number;
    size_t size = PyBytes_CheckExact(packed) ? PyBytes_GET_SIZE(packed) / sizeof(uint32_t) : 0;
    if (size < 1 || size > MAX_BYTES || !as_number(multiplier, 1, INT64_MAX, &number))
        return false;
    const uint32_t *words = (const uint32_t *)PyBytes_AS_STRING(packed), count = words[0];
    if (count > (size - 1) / 2)
        return false;
    const uint32_t *keys = words + 1, *ends = keys + count, *values = ends + count;
    for (items->bits = 1; (size_t)1 << items->bits < 2 * (count + room);)
        items->bits++;
    if (!(items->list = PyMem_Malloc((count + room) * sizeof(Item) + (sizeof(uint32_t) << items->bits))))
        return false;
    items->slots = memset(items->list + count + room, 0, sizeof(uint32_t) << items->bits);
    items->multiplier = number;
    for (uint32_t index = 0, start = 0; index < count; start = ends[index++]) {
        if (ends[index] < start || ends[index] > size - 1 - 2 * count)
            return false;
        append_item(items, (Item){keys[index], ends[index] - start, values + start});
    }
    return true;
}
