/* Packed ints. The twins are in teeworlds/codec/packing.py. */

#include "native.h"

/* (data, position, seen=None) -> the value and the next position */
FUNCTION(read_int) {
    Reader reader;
    int32_t number;
    if (ARGUMENT_COUNT < 2 || ARGUMENT_COUNT > 3 || !open_reader(ARGUMENT(0), ARGUMENT(1), &reader)
        || !next_int(&reader, &number))
        return ask_twin(args, count);
    return tuple_from((PyObject *[]){PyLong_FromLong(number), position_in(ARGUMENT(0), &reader)}, 2);
}

/* (data) -> a list of all its numbers */
FUNCTION(unpack_ints) {
    Reader reader;
    if (ARGUMENT_COUNT != 1 || !open_reader(ARGUMENT(0), NULL, &reader))
        return ask_twin(args, count);
    PyObject *numbers = PyList_New(0);
    while (numbers && reader.next < reader.end) {
        int32_t number;
        if (!next_int(&reader, &number) || !append_new(numbers, PyLong_FromLong(number)))
            Py_CLEAR(numbers);
    }
    return numbers ? numbers : ask_twin(args, count);
}
