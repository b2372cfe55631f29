/* Applies a snapshot's delta to its base, and sums the result for the CRC.
 *
 * The twin is in teeworlds/codec/deltas.py, which describes the format. It gets every delta that a stock
 * server would not send: one that is cut or too long, repeats a key or resizes an item.
 */

#include "native.h"

/* Within these bounds no sum overflows. */
#define MAX_DELTA_BYTES (1 << 20)
#define MAX_VALUE ((int64_t)1 << 40)
#define MAX_TOTAL ((int64_t)1 << 60)

typedef struct {
    Reader reader;
    PyObject *base, *sizes, *watched_types; /* borrowed */
    PyObject *items, *sent, *removed, *watched;
    int64_t total, max_items, max_item_values, max_values;
} Delta;

/* The functions below return false for a delta that is the twin's, and when an error is set. */

static bool remove_item(Delta *delta, Py_ssize_t index) {
    int32_t number;
    PyObject *key = next_int(&delta->reader, &number) && number >= 0 ? PyLong_FromLong(number) : NULL;
    if (!key)
        return false;
    PyTuple_SET_ITEM(delta->removed, index, key);
    PyObject *values = PyDict_GetItemWithError(delta->items, key);
    if (!values)
        return !PyErr_Occurred();
    if (!PyTuple_Check(values))
        return false;
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(values); at++) {
        int64_t value;
        if (!as_number(PyTuple_GET_ITEM(values, at), -MAX_VALUE, MAX_VALUE, &value)
            || llabs(delta->total -= value) > MAX_TOTAL)
            return false;
    }
    return PyDict_DelItem(delta->items, key) == 0;
}

/* The next `size` numbers, each added to its place in `old` if there is an old item. */
static PyObject *next_values(Delta *delta, PyObject *old, Py_ssize_t size) {
    PyObject *values = PyTuple_New(size);
    for (Py_ssize_t at = 0; values && at < size; at++) {
        int32_t difference = 0;
        int64_t before = 0;
        PyObject *value = NULL;
        if (next_int(&delta->reader, &difference)) {
            if (old && difference == 0)
                value = Py_NewRef(PyTuple_GET_ITEM(old, at));
            else if (!old || as_number(PyTuple_GET_ITEM(old, at), -MAX_VALUE, MAX_VALUE, &before))
                value = PyLong_FromLongLong(before + difference);
        }
        delta->total += difference;
        if (value)
            PyTuple_SET_ITEM(values, at, value);
        else
            Py_CLEAR(values);
    }
    if (values)
        PyObject_GC_UnTrack(values); /* numbers form no cycle, and the collector would only find that out */
    return values;
}

static bool add_item(Delta *delta, PyObject *key, PyObject *type) {
    PyObject *old = PyDict_GetItem(delta->base, key), *agreed = PyDict_GetItem(delta->sizes, type);
    if (PyDict_GetItem(delta->items, key) != old) /* this delta has sent or removed it already */
        return false;
    int32_t sent_size = 0;
    int64_t size;
    if (agreed ? !as_number(agreed, 0, INT32_MAX, &size) : !next_int(&delta->reader, &sent_size))
        return false;
    if (!agreed)
        size = sent_size;
    /* All empty items are one object, so the test above would miss a repeat of one. */
    if (size < 1 || size > delta->max_item_values || (old && !is_tuple_of(old, size)))
        return false;
    int is_watched = !agreed && !old ? 1 : PySequence_Contains(delta->watched_types, type);
    if (is_watched < 0 || (is_watched && PyList_Append(delta->watched, key) < 0))
        return false;
    PyObject *values = next_values(delta, old, size);
    bool is_added = values && PyDict_SetItem(delta->items, key, values) == 0;
    Py_XDECREF(values);
    return is_added;
}

static bool next_item(Delta *delta, Py_ssize_t index) {
    int32_t type, id;
    if (!next_int(&delta->reader, &type) || !next_int(&delta->reader, &id) || (uint32_t)(type | id) > 0xFFFF)
        return false;
    PyObject *key = PyLong_FromLongLong((int64_t)type << 16 | id);
    if (!key)
        return false;
    PyTuple_SET_ITEM(delta->sent, index, key);
    PyObject *type_object = PyLong_FromLong(type);
    bool is_added = type_object && add_item(delta, key, type_object);
    Py_XDECREF(type_object);
    return is_added;
}

static bool is_within_limits(const Delta *delta) {
    Py_ssize_t position = 0, values = 0;
    PyObject *item;
    while (PyList_GET_SIZE(delta->watched) && PyDict_Next(delta->items, &position, NULL, &item)) {
        if (!PyTuple_Check(item) || (values += PyTuple_GET_SIZE(item)) > delta->max_values)
            return false;
    }
    return PyDict_GET_SIZE(delta->items) <= delta->max_items;
}

static bool apply(Delta *delta, PyObject *mapping_type) {
    int32_t removed, sent, unused;
    Reader *reader = &delta->reader;
    if (!next_int(reader, &removed) || !next_int(reader, &sent) || !next_int(reader, &unused))
        return false;
    if (removed < 0 || sent < 0 || (int64_t)removed + sent > reader->end - reader->next)
        return false;
    if (!(delta->items = PyObject_CallOneArg(mapping_type, delta->base)) || !PyDict_Check(delta->items)
        || !(delta->removed = PyTuple_New(removed)) || !(delta->sent = PyTuple_New(sent))
        || !(delta->watched = PyList_New(0)))
        return false;
    for (int32_t index = 0; index < removed; index++) {
        if (!remove_item(delta, index))
            return false;
    }
    for (int32_t index = 0; index < sent; index++) {
        if (!next_item(delta, index))
            return false;
    }
    return reader->next == reader->end && is_within_limits(delta);
}

/* (delta, base, total, rules) -> the table's record of: items, total, sent, removed and watched keys
 *
 * The table: that record's type, the items' type, and the three limits of `Delta`.
 */
FUNCTION(apply_delta) {
    Delta delta = {0};
    if (ARGUMENT_COUNT != 4 || !is_tuple_of(TABLE, 5)
        || !as_number(PyTuple_GET_ITEM(TABLE, 2), 0, INT32_MAX, &delta.max_items)
        || !as_number(PyTuple_GET_ITEM(TABLE, 3), 0, INT32_MAX, &delta.max_item_values)
        || !as_number(PyTuple_GET_ITEM(TABLE, 4), 0, INT32_MAX, &delta.max_values)
        || !open_reader(ARGUMENT(0), NULL, &delta.reader) || PyBytes_GET_SIZE(ARGUMENT(0)) > MAX_DELTA_BYTES
        || !PyDict_Check(ARGUMENT(1)) || !as_number(ARGUMENT(2), -MAX_TOTAL, MAX_TOTAL, &delta.total)
        || !is_tuple_of(ARGUMENT(3), 3) || !PyDict_Check(PyTuple_GET_ITEM(ARGUMENT(3), 0)))
        return ask_twin(args, count);
    delta.base = ARGUMENT(1);
    delta.sizes = PyTuple_GET_ITEM(ARGUMENT(3), 0);
    delta.watched_types = PyTuple_GET_ITEM(ARGUMENT(3), 1);
    PyObject *applied = NULL;
    if (apply(&delta, PyTuple_GET_ITEM(TABLE, 1))) {
        PyObject *members[] = {
            Py_NewRef(delta.items),   PyLong_FromLongLong(delta.total), Py_NewRef(delta.sent),
            Py_NewRef(delta.removed), PyList_AsTuple(delta.watched),
        };
        applied = call_with(PyTuple_GET_ITEM(TABLE, 0), members, 5);
    }
    Py_XDECREF(delta.items);
    Py_XDECREF(delta.sent);
    Py_XDECREF(delta.removed);
    Py_XDECREF(delta.watched);
    return applied ? applied : ask_twin(args, count);
}
