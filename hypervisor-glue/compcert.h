/* CompCert reads this before each source. For any compiler but gcc and clang, glibc's headers
 * define __attribute__ as nothing, which would silently unpack structures and drop SECRET. */
#include <features.h>

#undef __attribute__
