/* Decodes a layer by a table of its fields, which wire/decoder_table.py makes and describes.
 *
 * The twin is the function that wire/compiler.py generates for the same layer. It gets bytes that end early.
 */

#include "native.h"

enum { BLANK, STEPS, TABLE_SIZE };              /* the table's members */
enum { PACKED_INT, COUNTED_BYTES, NESTED };     /* a step's kind */
enum { KIND, LABEL, DETAIL, SHOWN, STEP_SIZE }; /* a step's members */
enum { MAX_DEPTH = 16 };

static PyObject *decode_layer(PyObject *table, Reader *reader, int depth);

static uint8_t hex_digit(uint8_t value) {
    return value + (value < 10 ? '0' : 'a' - 10);
}

/* `last` is the number that was read last. NULL without an error leaves the bytes to the twin. */
static PyObject *next_value(PyObject *step, Reader *reader, int32_t *last, int depth) {
    int64_t kind;
    if (!as_number(MEMBER(step, KIND), PACKED_INT, NESTED, &kind))
        return NULL;
    if (kind == NESTED)
        return decode_layer(MEMBER(step, DETAIL), reader, depth + 1);
    if (kind == PACKED_INT)
        return next_int(reader, last) ? PyLong_FromLong(*last) : NULL;
    if (*last < 0 || *last > reader->end - reader->next)
        return NULL;
    PyObject *text = PyUnicode_New(2 * *last, 127);
    Py_UCS1 *digit = text ? PyUnicode_1BYTE_DATA(text) : NULL;
    const uint8_t *bytes = reader->next, *end = reader->next += *last;
    for (; digit && bytes < end; bytes++) {
        *digit++ = hex_digit(*bytes >> 4);
        *digit++ = hex_digit(*bytes & 15);
    }
    return text;
}

static PyObject *decode_layer(PyObject *table, Reader *reader, int depth) {
    if (!is_tuple_of(table, TABLE_SIZE) || !PyTuple_Check(MEMBER(table, STEPS)) || depth > MAX_DEPTH)
        return NULL;
    PyObject *fields = PyDict_Copy(MEMBER(table, BLANK)), *steps = MEMBER(table, STEPS);
    int32_t last = -1;
    for (Py_ssize_t index = 0; fields && index < PyTuple_GET_SIZE(steps); index++) {
        PyObject *step = MEMBER(steps, index), *value = NULL;
        if (is_tuple_of(step, STEP_SIZE))
            value = present(MEMBER(step, SHOWN), next_value(step, reader, &last, depth));
        PyObject *label = value ? MEMBER(step, LABEL) : NULL;
        if (!value || (label != Py_None && PyDict_SetItem(fields, label, value) < 0))
            Py_CLEAR(fields);
        Py_XDECREF(value);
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
