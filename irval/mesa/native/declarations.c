/* This is compiled only for its debug information, from which irval reads Mesa's enums and the layout of its structs. */
#include "nir_builder.h"
#include "util/format/u_format.h"

nir_shader *irval_shader; /* A file with no definition gets no debug information. */
