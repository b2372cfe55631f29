/* Unpacks some of a snapshot's items. The twin is in teeworlds/codec/packed_items.py. */

#include "items.h"

static bool add_values(PyObject *picked, PyObject *key, const Item *item) {
    PyObject *values = PyTuple_New(item->size);
    for (uint32_t index = 0; values && index < item->size; index++) {
        PyTuple_SET_ITEM(values, index, PyLong_FromLong((int32_t)item->values[index]));
        if (!MEMBER(values, index))
            Py_CLEAR(values);
    }
    bool is_added = values && PyDict_SetItem(picked, key, values) == 0;
    Py_XDECREF(values);
    return is_added;
}

/* (items, keys) -> a dict of the values of those keys that are there */
FUNCTION(pick_items) {
    Items items = {0};
    bool is_ours = ARGUMENT_COUNT == 2 && PyTuple_Check(ARGUMENT(1));
    PyObject *picked = is_ours && open_items(&items, ARGUMENT(0), TABLE, 0) ? PyDict_New() : NULL;
    for (Py_ssize_t index = 0; picked && index < PyTuple_GET_SIZE(ARGUMENT(1)); index++) {
        int64_t number;
        PyObject *key = MEMBER(ARGUMENT(1), index);
        const Item *item = as_number(key, 0, UINT32_MAX, &number) ? find_item(&items, number) : NULL;
        if (item && !add_values(picked, key, item))
            Py_CLEAR(picked);
    }
    PyMem_Free(items.list);
    return picked ? picked : ask_twin(args, count);
}
