/* Decodes a layer by a table of its fields, which wire/decoder_table.py makes and describes.
 *
 * The twin is the function that wire/compiler.py generates for the same layer. It gets bytes that end early.
 */

#include "native.h"

enum { BLANK, FILLER, STEPS, TABLE_SIZE };                /* the table's members */
enum { PACKED_INT, OPTIONAL_INT, COUNTED_BYTES, NESTED }; /* a step's kind */
enum { KIND, LABEL, DETAIL, SHOWN, STEP_SIZE };           /* a step's members */
enum { MAX_DEPTH = 16 };

static uint8_t hex_digit(uint8_t value) {
    return value + (value < 10 ? '0' : 'a' - 10);
}

static PyObject *next_hex(Reader *reader, int32_t size) {
    PyObject *text = 0 <= size && size <= reader->end - reader->next ? PyUnicode_New(2 * size, 127) : NULL;
    if (!text)
        return NULL;
    const uint8_t *bytes = reader->next, *end = reader->next += size;
    for (Py_UCS1 *digit = PyUnicode_1BYTE_DATA(text); bytes < end; bytes++) {
        *digit++ = hex_digit(*bytes >> 4);
        *digit++ = hex_digit(*bytes & 15);
    }
    return text;
}

/* A number as it is shown: `how` is None, a dict that may have a name for it, or a function. */
static PyObject *present(PyObject *how, int32_t number) {
    PyObject *value = PyLong_FromLong(number);
    if (!value || how == Py_None)
        return value;
    if (!PyDict_CheckExact(how))
        return call_with(how, &value, 1);
    PyObject *name = PyDict_GetItem(how, value);
    if (name)
        Py_SETREF(value, Py_NewRef(name));
    return value;
}

/* `last` is the number that was read last. False without an error leaves the bytes to the twin. */
static bool take_step(PyObject *table, PyObject *step, Reader *reader, PyObject *fields, int32_t *last,
                      int depth) {
    int64_t kind;
    if (!is_tuple_of(step, STEP_SIZE) || !as_number(MEMBER(step, KIND), PACKED_INT, NESTED, &kind))
        return false;
    PyObject *label = MEMBER(step, LABEL), *value;
    if (kind == OPTIONAL_INT && reader->next == reader->end) {
        *last = -1;
        return label == Py_None || PyDict_DelItem(fields, label) == 0;
    }
    if (kind == NESTED)
        value = decode_layer(MEMBER(step, DETAIL), reader, depth + 1);
    else if (kind == COUNTED_BYTES)
        value = next_hex(reader, *last);
    else
        value = next_int(reader, last) ? present(MEMBER(step, SHOWN), *last) : NULL;
    bool is_needless = label == Py_None || value == MEMBER(table, FILLER);
    bool is_taken = value && (is_needless || PyDict_SetItem(fields, label, value) == 0);
    Py_XDECREF(value);
    return is_taken;
}

PyObject *decode_layer(PyObject *table, Reader *reader, int depth) {
    if (!is_tuple_of(table, TABLE_SIZE) || !PyTuple_Check(MEMBER(table, STEPS)) || depth > MAX_DEPTH)
        return NULL;
    PyObject *fields = PyDict_Copy(MEMBER(table, BLANK)), *steps = MEMBER(table, STEPS);
    int32_t last = -1;
    for (Py_ssize_t index = 0; fields && index < PyTuple_GET_SIZE(steps); index++) {
        if (!take_step(table, MEMBER(steps, index), reader, fields, &last, depth))
            Py_CLEAR(fields);
    }
    return fields;
}

/* (data, position) -> the fields, their end, and None for the field that broke */
FUNCTION(decode) {
    Reader reader;
    PyObject *fields = NULL;
    if (ARGUMENT_COUNT == 2 && open_reader(ARGUMENT(0), ARGUMENT(1), &reader))
        fields = decode_layer(TABLE, &reader, 0);
    if (!fields)
        return ask_twin(args, count);
    return tuple_from((PyObject *[]){fields, position_in(ARGUMENT(0), &reader), Py_NewRef(Py_None)}, 3);
}
