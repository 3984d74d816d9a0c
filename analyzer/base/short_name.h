/* A C++ function by its class and its name alone. */
#ifndef GP_SHORT_NAME_H
#define GP_SHORT_NAME_H
#include "base/units.h"

/* void a::b::C<int>::f(int)::{lambda()#1}::operator()() const gives C::f. Other names are only clipped. */
struct gp_clipped gp_short_name(const char *name, unsigned columns);

/* A kernel is known by its template's arguments: void a::run<4, a::Add<float> >(int) gives run<4,Add<float>>,
 * or where that is too wide, run<Add>. */
struct gp_clipped gp_short_kernel_name(const char *name, unsigned columns);

#endif
