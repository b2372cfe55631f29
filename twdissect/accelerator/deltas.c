/* Applies a snapshot's delta to its base, and sums the result for the CRC. All sums wrap, as the games' do.
 *
 * The twin is in teeworlds/codec/deltas.py, which describes the format. It gets every delta that a stock
 * server would not send: one that is cut or too long, repeats a key or resizes an item.
 */

#include "items.h"

enum { RECORD, PACK, MULTIPLIER, MAX_ITEMS, MAX_ITEM_VALUES, MAX_VALUES, TABLE_SIZE }; /* its members */
enum { SIZES, WATCHED_TYPES, RULES_SIZE = 3 };       /* the rules' */
enum { REMOVED_COUNT, SENT_COUNT, HEADER_SIZE = 3 }; /* a delta's first numbers */

typedef struct {
    const uint32_t *next, *end; /* the numbers that are left */
    Items items;
    PyObject *rules, *sent, *removed, *watched;
    int64_t limits[TABLE_SIZE];
    int64_t type, agreed_size, is_watched; /* of the last item, since most have the type of the one before */
} Delta;

/* The functions below fail for a delta that is the twin's, and when an error is set. */

static PyObject *remove_item(Delta *delta) {
    uint32_t key = *delta->next++;
    Item *item = find_item(&delta->items, key);
    if (item)
        item->values = NULL;
    else
        append_item(&delta->items, (Item){key}); /* so that `change_item` can tell */
    return key <= INT32_MAX ? PyLong_FromLong(key) : NULL;
}

static bool look_up_type(Delta *delta, uint32_t type) {
    PyObject *number = PyLong_FromLong(delta->type = type);
    PyObject *size = number ? PyDict_GetItem(MEMBER(delta->rules, SIZES), number) : NULL;
    delta->is_watched = number ? PySet_Contains(MEMBER(delta->rules, WATCHED_TYPES), number) : -1;
    delta->agreed_size = -1;
    Py_XDECREF(number);
    return delta->is_watched >= 0 && (!size || as_number(size, 0, INT32_MAX, &delta->agreed_size));
}

static PyObject *change_item(Delta *delta) {
    if (delta->end - delta->next < 3 || (delta->next[0] | delta->next[1]) > 0xFFFF)
        return NULL;
    uint32_t key = delta->next[0] << 16 | delta->next[1];
    if (key >> 16 != delta->type && !look_up_type(delta, key >> 16))
        return NULL;
    bool is_agreed = delta->agreed_size >= 0;
    int64_t size = is_agreed ? delta->agreed_size : delta->next[2];
    delta->next += is_agreed ? 2 : 3;
    if (size > delta->limits[MAX_ITEM_VALUES] || size > delta->end - delta->next)
        return NULL;
    Item *old = find_item(&delta->items, key);
    if (old && (!old->values || old->added || old->size != size))
        return NULL;
    (old ? old : append_item(&delta->items, (Item){key, size, delta->next}))->added = delta->next;
    delta->next += size;
    PyObject *number = PyLong_FromUnsignedLong(key);
    if (number && (delta->is_watched || !(is_agreed || old)) && PyList_Append(delta->watched, number) < 0)
        Py_CLEAR(number);
    return number;
}

static PyObject *keys_from(Delta *delta, PyObject *(*next_key)(Delta *), uint32_t count) {
    PyObject *keys = PyTuple_New(count);
    for (uint32_t index = 0; keys && index < count; index++) {
        PyTuple_SET_ITEM(keys, index, next_key(delta));
        if (!MEMBER(keys, index))
            Py_CLEAR(keys);
    }
    return keys;
}

static PyObject *make_record(PyObject *record, const Delta *delta) {
    const Item *first = delta->items.list, *last = first + delta->items.count;
    int64_t count = 0, size = 0;
    for (const Item *item = first; item < last; item++) {
        count += item->values != NULL;
        size += item->values ? item->size : 0;
    }
    if (count > delta->limits[MAX_ITEMS] || size > delta->limits[MAX_VALUES])
        return NULL;
    PyObject *packed = PyBytes_FromStringAndSize(NULL, (1 + 2 * count + size) * sizeof(uint32_t));
    if (!packed)
        return NULL;
    uint32_t *keys = (uint32_t *)PyBytes_AS_STRING(packed), end = 0, total = 0;
    *keys++ = count;
    uint32_t *ends = keys + count, *values = ends + count;
    for (const Item *item = first; item < last; item++) {
        if (!item->values)
            continue;
        memcpy(values + end, item->values, item->size * sizeof(uint32_t));
        uint32_t changed = item->added && item->added != item->values ? item->size : 0; /* else it is new */
        for (size_t index = 0; index < changed; index++)
            values[end + index] += item->added[index];
        *keys++ = item->key;
        *ends++ = end += item->size;
    }
    for (int64_t index = 0; index < size; index++)
        total += values[index];
    PyObject *members[] = {
        packed, PyLong_FromUnsignedLong(total), PyLong_FromLongLong(count), PyLong_FromLongLong(size),
        Py_NewRef(delta->sent), Py_NewRef(delta->removed), PyList_AsTuple(delta->watched),
    };
    return call_with(record, members, Py_ARRAY_LENGTH(members));
}

static bool apply(Delta *delta, Reader reader, uint32_t *numbers, PyObject *base, PyObject *multiplier) {
    int64_t count = 0;
    while (reader.next < reader.end) {
        if (!next_int(&reader, (int32_t *)&numbers[count++]))
            return false;
    }
    if (count < HEADER_SIZE || (int64_t)numbers[REMOVED_COUNT] + numbers[SENT_COUNT] > count - HEADER_SIZE)
        return false;
    delta->next = numbers + HEADER_SIZE;
    delta->end = numbers + count;
    return open_items(&delta->items, base, multiplier, numbers[REMOVED_COUNT] + numbers[SENT_COUNT])
           && (delta->watched = PyList_New(0))
           && (delta->removed = keys_from(delta, remove_item, numbers[REMOVED_COUNT]))
           && (delta->sent = keys_from(delta, change_item, numbers[SENT_COUNT])) && delta->next == delta->end;
}

/* (delta, base, total, rules) -> the table's record. A base that is not packed yet goes through `PACK`. */
FUNCTION(apply_delta) {
    Reader reader;
    Delta delta = {.type = -1, .rules = ARGUMENT_COUNT == 4 ? ARGUMENT(3) : Py_None};
    bool is_ours = is_tuple_of(delta.rules, RULES_SIZE) && PyDict_Check(MEMBER(delta.rules, SIZES))
                   && is_tuple_of(TABLE, TABLE_SIZE) && open_reader(ARGUMENT(0), NULL, &reader);
    for (int index = MAX_ITEMS; is_ours && index < TABLE_SIZE; index++)
        is_ours = as_number(MEMBER(TABLE, index), 0, MAX_BYTES, &delta.limits[index]);
    if (!is_ours)
        return ask_twin(args, count);
    PyObject *applied = NULL, *base = Py_NewRef(ARGUMENT(1));
    if (!PyBytes_CheckExact(base))
        base = call_with(MEMBER(TABLE, PACK), &base, 1);
    uint32_t *numbers = PyMem_New(uint32_t, reader.end - reader.next);
    if (base && numbers && apply(&delta, reader, numbers, base, MEMBER(TABLE, MULTIPLIER)))
        applied = make_record(MEMBER(TABLE, RECORD), &delta);
    PyMem_Free(numbers);
    PyMem_Free(delta.items.list);
    release((PyObject *[]){base, delta.sent, delta.removed, delta.watched}, 4);
    return applied ? applied : ask_twin(args, count);
}
