/* Writes numbers and texts into the gaps of templates: those of items, and those of lines.
 *
 * The twins are in teeworlds/snapshots/item_json.py and views/brief_lines.py, which describe the templates.
 */

#include "items.h"

enum { PIECES, LOOKUPS, FORMAT, TEMPLATE_SIZE }; /* a template's members */
enum { MAX_TEXT = 1 << 28 };

typedef struct {
    char *bytes;
    Py_ssize_t size, capacity;
} Text;

/* The functions below return false for values that are the twin's, and when an error is set. */

/* Where the next `size` bytes go, or NULL. */
static inline char *extend(Text *text, Py_ssize_t size) {
    if (size >= text->capacity - text->size) {
        Py_ssize_t capacity = size > MAX_TEXT - text->size ? 0 : 4 * (text->size + size) + 4096;
        char *larger = capacity ? PyMem_Realloc(text->bytes, capacity) : NULL;
        if (!larger)
            return NULL;
        text->bytes = larger;
        text->capacity = capacity;
    }
    text->size += size;
    return text->bytes + text->size - size;
}

static inline bool append(Text *text, const char *bytes, Py_ssize_t size) {
    char *place = extend(text, size);
    return place && memcpy(place, bytes, size);
}

static inline bool append_bytes(Text *text, PyObject *bytes) {
    return bytes && PyBytes_CheckExact(bytes) && append(text, PyBytes_AS_STRING(bytes), Py_SIZE(bytes));
}

static inline bool append_number(Text *text, int32_t number, uint32_t width) {
    uint32_t rest = (uint32_t)llabs(number), size = number < 0 ? 2 : 1;
    for (uint64_t power = 10; power <= rest; power *= 10)
        size++;
    char *place = extend(text, Py_MAX(size, width));
    if (!place)
        return false;
    for (; width > size; width--)
        *place++ = ' ';
    *place = '-';
    do {
        place[--size] = (char)('0' + rest % 10);
    } while (rest /= 10);
    return true;
}

/* `lookup` is None, or gives the text for the number. */
static bool append_value(Text *text, PyObject *lookup, int32_t number) {
    if (lookup == Py_None)
        return append_number(text, number, 0);
    PyObject *found = look_up(lookup, PyLong_FromLong(number));
    bool is_appended = append_bytes(text, found);
    Py_XDECREF(found);
    return is_appended;
}

/* The first gap takes the id, which is the key's low half. */
static bool fill(Text *text, PyObject *template, const Item *item) {
    PyObject *pieces = MEMBER(template, PIECES), *lookups = MEMBER(template, LOOKUPS);
    if (!is_tuple_of(pieces, item->size + 2) || !is_tuple_of(lookups, item->size)
        || !append_bytes(text, MEMBER(pieces, 0)) || !append_number(text, item->key & 0xFFFF, 0))
        return false;
    for (Py_ssize_t index = 0; index < item->size; index++) {
        if (!append_bytes(text, MEMBER(pieces, index + 1))
            || !append_value(text, MEMBER(lookups, index), (int32_t)item->values[index]))
            return false;
    }
    return append_bytes(text, MEMBER(pieces, item->size + 1));
}

/* An item without a template is written by `writer`. */
static bool write_item(Text *text, PyObject *templates, const Items *items, PyObject *key, PyObject *writer) {
    int64_t number;
    const Item *item = as_number(key, 0, UINT32_MAX, &number) ? find_item(items, number) : NULL;
    if (!item || item->size > 0xFFFF)
        return false;
    PyObject *found = look_up(templates, PyLong_FromUnsignedLong((item->key & 0xFFFF0000) | item->size));
    if (found == Py_None)
        Py_SETREF(found, PyObject_CallOneArg(writer, key));
    bool is_template = found && is_tuple_of(found, TEMPLATE_SIZE);
    bool is_written = is_template ? fill(text, found, item) : append_bytes(text, found);
    Py_XDECREF(found);
    return is_written;
}

/* (templates, items, keys, otherwise) -> the keys' items between brackets, with commas between them */
FUNCTION(fill_templates) {
    Text text = {0};
    Items items = {0};
    bool is_whole = ARGUMENT_COUNT == 4 && PyTuple_Check(ARGUMENT(2))
                    && open_items(&items, ARGUMENT(1), TABLE, 0) && append(&text, "[", 1);
    for (Py_ssize_t index = 0; is_whole && index < PyTuple_GET_SIZE(ARGUMENT(2)); index++)
        is_whole = (index == 0 || append(&text, ",", 1))
                   && write_item(&text, ARGUMENT(0), &items, MEMBER(ARGUMENT(2), index), ARGUMENT(3));
    PyObject *filled = is_whole && append(&text, "]", 1) ? slice(text.bytes, text.size) : NULL;
    PyMem_Free(text.bytes);
    PyMem_Free(items.list);
    return filled ? filled : ask_twin(args, count);
}

/* To the thousandth. The multiplication may have rounded to a half, so the twin gets those. */
static bool append_seconds(Text *text, PyObject *seconds, int width) {
    double exact = PyFloat_Check(seconds) ? PyFloat_AS_DOUBLE(seconds) * 1000 : -1;
    if (signbit(exact) || !(exact < 1e12) || exact - (int64_t)exact == 0.5)
        return false;
    int64_t rounded = (int64_t)exact + (exact - (int64_t)exact > 0.5);
    char end[] = {'.', '0' + rounded / 100 % 10, '0' + rounded / 10 % 10, '0' + rounded % 10};
    return append_number(text, rounded / 1000, width - sizeof end) && append(text, end, sizeof end);
}

/* (templates, numbers, seconds, texts), which are lists -> a line for each. The table has two widths. */
FUNCTION(fill_lines) {
    Text text = {0};
    int64_t number, widths[2];
    bool is_whole = ARGUMENT_COUNT == 4 && is_tuple_of(TABLE, 2) && as_number(MEMBER(TABLE, 0), 0, 99, widths)
                    && as_number(MEMBER(TABLE, 1), 4, 99, widths + 1);
    for (int at = 0; is_whole && at < 4; at++)
        is_whole = PyList_CheckExact(ARGUMENT(at)) && Py_SIZE(ARGUMENT(at)) == Py_SIZE(ARGUMENT(0));
    for (Py_ssize_t line = 0, size; is_whole && line < Py_SIZE(ARGUMENT(0)); line++) {
        PyObject *template = PyList_GET_ITEM(ARGUMENT(0), line), *said = PyList_GET_ITEM(ARGUMENT(3), line);
        const char *bytes = PyUnicode_Check(said) ? PyUnicode_AsUTF8AndSize(said, &size) : NULL;
        is_whole = bytes && is_tuple_of(template, 2) && append_bytes(&text, MEMBER(template, 0))
                   && as_number(PyList_GET_ITEM(ARGUMENT(1), line), 0, INT32_MAX, &number)
                   && append_number(&text, number, widths[0]) && append(&text, " ", 1)
                   && append_seconds(&text, PyList_GET_ITEM(ARGUMENT(2), line), widths[1])
                   && append_bytes(&text, MEMBER(template, 1)) && append(&text, bytes, size)
                   && append(&text, "\n", 1);
    }
    PyObject *filled = is_whole ? slice(text.bytes, text.size) : NULL;
    PyMem_Free(text.bytes);
    return filled ? filled : ask_twin(args, count);
}
