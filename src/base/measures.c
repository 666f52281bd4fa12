#include "base/measures.h"

const mt_measure_info mt_measures[MT_MEASURE_COUNT] = {
#define X(constant, name, unit, source, title, meaning) {#name, unit, title, meaning},
    MT_MEASURES(X)
#undef X
};
