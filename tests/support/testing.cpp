#include "testing.hpp"

#include <cmath>
#include <numeric>

namespace testing {

values filled(std::int64_t count, double value) {
  values result(count, value);
  return result;
}

values iota(std::int64_t count, double first) {
  values result(count);
  std::iota(result.begin(), result.end(), first);
  return result;
}

void check_near(const values& got, const values& expected, double tolerance) {
  REQUIRE(got.size() == expected.size());
  const auto near = [&](double a, double b) {
    return std::isfinite(b) ? std::abs(a - b) <= tolerance * (1 + std::abs(b))
                            : a == b || (std::isnan(a) && std::isnan(b));
  };
  std::size_t i = 0;
  while (i < got.size() && near(got[i], expected[i])) ++i;
  CHECK_MESSAGE(i == got.size(), "element ", i, " is ", got[i], ", not ", expected[i], ", off by ",
                got[i] - expected[i]);
}

void check_error(weft::error_code code, const std::string& words, const std::function<void()>& call) {
  try {
    call();
    FAIL_CHECK("no error was thrown; expected: ", words);
  } catch (const weft::error& failure) {
    const std::string text = failure.what();
    CHECK_MESSAGE(failure.code() == code, text);
    CHECK_MESSAGE(text.find(words) != std::string::npos, text, " lacks: ", words);
  }
}

std::string shown(const weft::dims& list) {
  std::string text = "(";
  for (const std::int64_t value : list) text += std::to_string(value) + ",";
  return text + ")";
}

}  // namespace testing
