/* Writes items' numbers into the gaps of their templates.
 *
 * The twin is in teeworlds/snapshots/item_json.py, which makes and describes the templates.
 */

#include "native.h"

enum { PIECES, LOOKUPS, FORMAT, TEMPLATE_SIZE }; /* a template's members */
enum { MAX_TEXT = 1 << 28 };

typedef struct {
    char *bytes;
    Py_ssize_t size, capacity;
} Text;

/* The functions below return false for items that are the twin's, and when an error is set. */

static bool append(Text *text, const char *bytes, Py_ssize_t size) {
    if (size > text->capacity - text->size) {
        if (size > MAX_TEXT - text->size)
            return false;
        Py_ssize_t capacity = 2 * (text->size + size) + 4096;
        char *larger = PyMem_Realloc(text->bytes, capacity);
        if (!larger)
            return false;
        text->bytes = larger;
        text->capacity = capacity;
    }
    if (size)
        memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
    return true;
}

static bool append_bytes(Text *text, PyObject *bytes) {
    return bytes && PyBytes_CheckExact(bytes) && append(text, PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes));
}

static bool append_number(Text *text, int64_t number) {
    char digits[16], *end = digits + sizeof digits, *first = end; /* it has 32 bits at most */
    int64_t rest = llabs(number);
    do {
        *--first = (char)('0' + rest % 10);
    } while (rest /= 10);
    if (number < 0)
        *--first = '-';
    return append(text, first, end - first);
}

/* `lookup` is None, or gives the text for the number. */
static bool append_value(Text *text, PyObject *lookup, PyObject *value) {
    int64_t number;
    if (!as_number(value, INT32_MIN, INT32_MAX, &number))
        return false;
    if (lookup == Py_None)
        return append_number(text, number);
    PyObject *found = PyObject_GetItem(lookup, value);
    bool is_appended = append_bytes(text, found);
    Py_XDECREF(found);
    return is_appended;
}

/* The first gap takes the id, which is the key's low half. */
static bool fill(Text *text, PyObject *template, int64_t key, PyObject *values) {
    Py_ssize_t size = PyTuple_GET_SIZE(values);
    PyObject *pieces = PyTuple_GET_ITEM(template, PIECES), *lookups = PyTuple_GET_ITEM(template, LOOKUPS);
    if (!is_tuple_of(pieces, size + 2) || !is_tuple_of(lookups, size)
        || !append_bytes(text, PyTuple_GET_ITEM(pieces, 0)) || !append_number(text, key & 0xFFFF))
        return false;
    for (Py_ssize_t index = 0; index < size; index++) {
        if (!append_bytes(text, PyTuple_GET_ITEM(pieces, index + 1))
            || !append_value(text, PyTuple_GET_ITEM(lookups, index), PyTuple_GET_ITEM(values, index)))
            return false;
    }
    return append_bytes(text, PyTuple_GET_ITEM(pieces, size + 1));
}

/* An item without a template, or with a value that has wrapped, is written by `otherwise`. */
static bool append_item(Text *text, PyObject *templates, PyObject *items, PyObject *key, PyObject *otherwise) {
    int64_t number;
    PyObject *values = as_number(key, 0, UINT32_MAX, &number) ? PyDict_GetItem(items, key) : NULL;
    if (!values || !PyTuple_Check(values) || PyTuple_GET_SIZE(values) > 0xFFFF)
        return false;
    Py_INCREF(values); /* a lookup may be any Python code */
    Py_ssize_t start = text->size;
    PyObject *kind = PyLong_FromLongLong((number & 0xFFFF0000) | PyTuple_GET_SIZE(values));
    PyObject *template = kind ? PyObject_GetItem(templates, kind) : NULL;
    bool is_appended = template && is_tuple_of(template, TEMPLATE_SIZE) && fill(text, template, number, values);
    if (!is_appended && !PyErr_Occurred()) {
        PyObject *written = PyObject_CallOneArg(otherwise, key);
        text->size = start;
        is_appended = append_bytes(text, written);
        Py_XDECREF(written);
    }
    Py_XDECREF(template);
    Py_XDECREF(kind);
    Py_DECREF(values);
    return is_appended;
}

/* (templates, items, keys, otherwise) -> the keys' items between brackets, with commas between them */
FUNCTION(fill_templates) {
    if (ARGUMENT_COUNT != 4 || !PyDict_Check(ARGUMENT(1)) || !PyTuple_Check(ARGUMENT(2)))
        return ask_twin(args, count);
    Text text = {0};
    bool is_whole = append(&text, "[", 1);
    for (Py_ssize_t index = 0; is_whole && index < PyTuple_GET_SIZE(ARGUMENT(2)); index++) {
        PyObject *key = PyTuple_GET_ITEM(ARGUMENT(2), index);
        is_whole = (index == 0 || append(&text, ",", 1)) && append_item(&text, ARGUMENT(0), ARGUMENT(1), key, ARGUMENT(3));
    }
    PyObject *filled = is_whole && append(&text, "]", 1) ? PyBytes_FromStringAndSize(text.bytes, text.size) : NULL;
    PyMem_Free(text.bytes);
    return filled ? filled : ask_twin(args, count);
}
