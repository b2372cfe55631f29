/* Writes items' numbers into the gaps of their templates.
 *
 * The twin is in teeworlds/snapshots/item_json.py, which makes and describes the templates.
 */

#include "items.h"

enum { PIECES, LOOKUPS, FORMAT, TEMPLATE_SIZE }; /* a template's members */
enum { MAX_TEXT = 1 << 28 };

typedef struct {
    char *bytes;
    Py_ssize_t size, capacity;
} Text;

/* The functions below return false for items that are the twin's, and when an error is set. */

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

static inline bool append_number(Text *text, int32_t number) {
    uint32_t rest = (uint32_t)llabs(number), size = number < 0 ? 2 : 1;
    for (uint64_t power = 10; power <= rest; power *= 10)
        size++;
    char *place = extend(text, size);
    if (!place)
        return false;
    *place = '-';
    do {
        place[--size] = (char)('0' + rest % 10);
    } while (rest /= 10);
    return true;
}

/* `lookup` is None, or gives the text for the number. */
static bool append_value(Text *text, PyObject *lookup, int32_t number) {
    if (lookup == Py_None)
        return append_number(text, number);
    PyObject *found = look_up(lookup, PyLong_FromLong(number));
    bool is_appended = append_bytes(text, found);
    Py_XDECREF(found);
    return is_appended;
}

/* The first gap takes the id, which is the key's low half. */
static bool fill(Text *text, PyObject *template, const Item *item) {
    PyObject *pieces = MEMBER(template, PIECES), *lookups = MEMBER(template, LOOKUPS);
    if (!is_tuple_of(pieces, item->size + 2) || !is_tuple_of(lookups, item->size)
        || !append_bytes(text, MEMBER(pieces, 0)) || !append_number(text, item->key & 0xFFFF))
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
