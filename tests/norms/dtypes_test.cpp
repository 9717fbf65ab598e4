// A build with WEFT_NORM_DTYPES set to bfloat16 and float32.
#include "../../detail/norms/arguments.hpp"
#include "../support/testing.hpp"

HOST_TEST("a dtype that the build left out gets an error that names the option") {
  const auto check = [](weft::dtype type) {
    const weft::any_const_view input{nullptr, type, {2, 3}};
    return weft::detail::argument_list("layer_norm", input, 1, 8, 0).operands().size();
  };
  CHECK(check(weft::dtype::bfloat16) == 1);
  CHECK(check(weft::dtype::float32) == 1);
  testing::check_error(weft::error_code::bad_dtype, "float16, which this build's WEFT_NORM_DTYPES",
                       [&] { check(weft::dtype::float16); });
  testing::check_error(weft::error_code::bad_dtype, "float64, which this build's WEFT_NORM_DTYPES",
                       [&] { check(weft::dtype::float64); });
}
