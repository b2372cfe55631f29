/* Splits a payload into its chunks, and makes a record of each.
 *
 * The twin is in teeworlds/chunk_parser.py, which makes and describes the table. It gets every payload that
 * deserves a note, and those with an id that takes several bytes.
 */

#include "native.h"

enum { RECORD, PART, PREFIX_LAYER, LAYOUT, OPENINGS, TABLE_SIZE }; /* the table's members */
/* An opening's. It begins with the record's members, of which the fields and the body are still to come. */
enum { SIZE = 3, FIELDS, NUMBER = 7, PARTS = 9, BODY, DECODER, STEPS, OPENING_SIZE, RECORD_SIZE = DECODER };
enum { LONGEST = 3 }; /* of the headers. Those have a number, so their openings are shared without it. */

typedef struct {
    uint8_t lengths[256];                              /* of a header, by its first byte */
    uint16_t sizes[8 * LONGEST], numbers[8 * LONGEST]; /* what each bit of the longest is worth */
} Layout;

/* The fields, if they take the whole body and nothing breaks. */
static PyObject *decode_body(PyObject *opening, PyObject *body) {
    Reader reader;
    PyObject *fields = NULL;
    if (MEMBER(opening, STEPS) != Py_None && open_reader(body, NULL, &reader)) {
        fields = decode_layer(MEMBER(opening, STEPS), &reader, 0);
        if (reader.next != reader.end)
            Py_CLEAR(fields);
        return fields;
    }
    PyObject *arguments[] = {Py_NewRef(body), PyLong_FromLong(0)};
    PyObject *result = call_with(MEMBER(opening, DECODER), arguments, 2);
    int64_t used, size = PyBytes_GET_SIZE(body);
    if (result && is_tuple_of(result, 3) && as_number(MEMBER(result, 1), size, size, &used)
        && MEMBER(result, 2) == Py_None)
        fields = Py_NewRef(MEMBER(result, 0));
    Py_XDECREF(result);
    return fields;
}

/* `start` is the chunk's, if its opening lacks its size and its number. Else it is NULL. */
static PyObject *make_record(PyObject *table, PyObject *opening, Reader body, const void *start, int number) {
    PyObject *members[RECORD_SIZE], *own[5] = {slice(body.next, body.end - body.next)}, *record = NULL;
    memcpy(members, &MEMBER(opening, 0), sizeof members);
    members[BODY] = own[0];
    members[FIELDS] = own[1] = own[0] ? decode_body(opening, own[0]) : NULL;
    if (own[1] && start) {
        PyObject *part[] = {Py_NewRef(MEMBER(table, PREFIX_LAYER)), slice(start, LONGEST + 1)};
        members[PARTS] = own[2] = tuple_from((PyObject *[]){call_with(MEMBER(table, PART), part, 2)}, 1);
        members[SIZE] = own[3] = PyLong_FromSsize_t(body.end - body.next + 1);
        members[NUMBER] = own[4] = PyLong_FromLong(number);
    }
    if (own[1] && !PyErr_Occurred())
        record = PyObject_Vectorcall(MEMBER(table, RECORD), members, RECORD_SIZE, NULL);
    release(own, Py_ARRAY_LENGTH(own));
    return record;
}

/* A chunk opens with its header and the first byte of its id, which the header's size counts too. */
static PyObject *next_chunk(PyObject *table, Reader *reader) {
    const Layout *layout = (const Layout *)PyBytes_AS_STRING(MEMBER(table, LAYOUT));
    const uint8_t *start = reader->next;
    int64_t size = 0, number = 0, left = reader->end - start, length = left ? layout->lengths[*start] : 0;
    if (length >= left || length > LONGEST)
        return NULL;
    uint8_t key[LONGEST + 1];
    memcpy(key, start, length + 1);
    for (int bit = 0; length == LONGEST && bit < 8 * LONGEST; bit++) {
        if (!(key[bit / 8] & 1 << bit % 8) || !(layout->sizes[bit] || layout->numbers[bit]))
            continue;
        size |= layout->sizes[bit], number |= layout->numbers[bit];
        key[bit / 8] ^= 1 << bit % 8;
    }
    PyObject *opening = look_up(MEMBER(table, OPENINGS), slice(key, length + 1)), *record = NULL;
    if (opening && is_tuple_of(opening, OPENING_SIZE)
        && (length == LONGEST || as_number(MEMBER(opening, SIZE), 0, MAX_BYTES, &size))
        && 0 < size && size <= left - length) {
        Reader body = {start + length + 1, reader->next += length + size};
        record = make_record(table, opening, body, length == LONGEST ? start : NULL, number);
    }
    Py_XDECREF(opening);
    return record;
}

/* (packet, records, data, count) fills the empty list `records`. Only the twin needs the packet. */
FUNCTION(parse_chunks) {
    Reader reader;
    int64_t left;
    if (ARGUMENT_COUNT != 4 || !is_tuple_of(TABLE, TABLE_SIZE) || !PyBytes_CheckExact(MEMBER(TABLE, LAYOUT))
        || PyBytes_GET_SIZE(MEMBER(TABLE, LAYOUT)) != sizeof(Layout) || !PyList_CheckExact(ARGUMENT(1))
        || !open_reader(ARGUMENT(2), NULL, &reader) || !as_number(ARGUMENT(3), 0, INT32_MAX, &left))
        return ask_twin(args, count);
    while (left && append_new(ARGUMENT(1), next_chunk(TABLE, &reader)))
        left--;
    if (!left && reader.next == reader.end)
        Py_RETURN_NONE;
    PyList_SetSlice(ARGUMENT(1), 0, PY_SSIZE_T_MAX, NULL); /* the twin starts over */
    return ask_twin(args, count);
}
