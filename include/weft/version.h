// The version of these headers, for C and C++.
#ifndef WEFT_VERSION_H
#define WEFT_VERSION_H

// NOLINTBEGIN(modernize-macro-to-enum): the preprocessor must see them.
#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 2
#define WEFT_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

/// One number that rises with each release: 1.2.3 is 10203.
#define WEFT_VERSION (WEFT_VERSION_MAJOR * 10000 + WEFT_VERSION_MINOR * 100 + WEFT_VERSION_PATCH)

#endif
