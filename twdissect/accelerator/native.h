/* What the accelerator's files share.
 *
 * Python calls each function as function(twin, table, *arguments); see __init__.py. Bytes from the wire are
 * hostile, and every index into them is checked. Tables are our own, but their types are checked as well.
 */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stddef.h>

#define FUNCTION(name) Py_LOCAL_SYMBOL PyObject *name(PyObject *self, PyObject *const *args, Py_ssize_t count)
#define TABLE args[1]
#define ARGUMENT(index) args[2 + (index)]
#define ARGUMENT_COUNT (count - 2)
#define MEMBER PyTuple_GET_ITEM

enum { MAX_BYTES = 1 << 24 }; /* of any input; the twins get more. Below it, no size can overflow. */

/* The bytes that are left to read. */
typedef struct {
    const uint8_t *next, *end;
} Reader;

/* Ends a function that has no result: with the error that is set, or else with its twin's answer. */
static inline PyObject *ask_twin(PyObject *const *args, Py_ssize_t count) {
    if (PyErr_Occurred())
        return NULL;
    if (count < 2)
        return PyErr_Format(PyExc_TypeError, "a twin and a table must come first");
    return PyObject_Vectorcall(args[0], args + 2, count - 2, NULL);
}

static inline bool is_tuple_of(PyObject *object, Py_ssize_t size) {
    return PyTuple_Check(object) && PyTuple_GET_SIZE(object) == size;
}

/* False, with no error set, unless the object is an int from `least` to `most`. */
static inline bool as_number(PyObject *object, int64_t least, int64_t most, int64_t *number) {
    int overflow;
    if (!PyLong_Check(object))
        return false;
    *number = PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow && least <= *number && *number <= most;
}

/* False unless `data` is bytes, and `position` lies in them. NULL stands for their start. */
static inline bool open_reader(PyObject *data, PyObject *position, Reader *reader) {
    int64_t start = 0;
    if (!PyBytes_CheckExact(data) || PyBytes_GET_SIZE(data) > MAX_BYTES
        || (position && !as_number(position, 0, PyBytes_GET_SIZE(data), &start)))
        return false;
    reader->next = (const uint8_t *)PyBytes_AS_STRING(data) + start;
    reader->end = (const uint8_t *)PyBytes_AS_STRING(data) + PyBytes_GET_SIZE(data);
    return true;
}

static inline PyObject *position_in(PyObject *data, const Reader *reader) {
    return PyLong_FromSsize_t((const char *)reader->next - PyBytes_AS_STRING(data));
}

static inline PyObject *slice(const void *bytes, Py_ssize_t size) {
    return PyBytes_FromStringAndSize(bytes, size);
}

static inline uint32_t load_word(const uint8_t *bytes) {
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* A packed int, as codec/packing.py describes it. False if the bytes end first. */
static inline bool next_int(Reader *reader, int32_t *number) {
    if (reader->next == reader->end)
        return false;
    uint8_t first = *reader->next++, byte = first;
    int32_t bits = first & 0x3F;
    for (int shift = 6; byte & 0x80 && shift <= 27; shift += 7) {
        if (reader->next == reader->end)
            return false;
        byte = *reader->next++;
        bits |= (int32_t)(byte & (shift < 27 ? 0x7F : 0x0F)) << shift;
    }
    *number = first & 0x40 ? ~bits : bits;
    return true;
}

static inline void release(PyObject **objects, Py_ssize_t size) {
    for (Py_ssize_t index = 0; index < size; index++)
        Py_XDECREF(objects[index]);
}

/* The next four take over their references. A NULL among those, from a call that failed, fails them. */

static inline bool append_new(PyObject *list, PyObject *member) {
    bool is_appended = member && PyList_Append(list, member) == 0;
    Py_XDECREF(member);
    return is_appended;
}

static inline PyObject *tuple_from(PyObject **members, Py_ssize_t size) {
    PyObject *tuple = PyErr_Occurred() ? NULL : PyTuple_New(size);
    for (Py_ssize_t index = 0; tuple && index < size; index++)
        PyTuple_SET_ITEM(tuple, index, members[index]);
    release(members, tuple ? 0 : size);
    return tuple;
}

static inline PyObject *call_with(PyObject *callable, PyObject **arguments, Py_ssize_t size) {
    PyObject *result = PyErr_Occurred() ? NULL : PyObject_Vectorcall(callable, arguments, size, NULL);
    release(arguments, size);
    return result;
}

/* As `mapping[key]`, which is slow for a dict that has a class of its own. */
static inline PyObject *look_up(PyObject *mapping, PyObject *key) {
    PyObject *found = key && PyDict_Check(mapping) ? Py_XNewRef(PyDict_GetItemWithError(mapping, key)) : NULL;
    if (!found && !PyErr_Occurred())
        found = PyObject_GetItem(mapping, key);
    Py_XDECREF(key);
    return found;
}

Py_LOCAL_SYMBOL PyObject *decode_layer(PyObject *table, Reader *reader, int depth); /* in decoder.c */
