// Checks the ops that users write with weft against plain loops, and times them beside a plain copy.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <regex>
#include <stdexcept>

#include "machine.hpp"
#include "tensors.hpp"

namespace user_ops {
namespace {

constexpr const char* usage =
    "usage: weft_user_ops [REGEX]\n"
    "Prints case,floor,weft in microseconds, for the cases whose names match. The results of their ops' checks, and a\n"
    "summary, go to the standard error.\n";

/// Below this many microseconds, a ratio says more about the launch than about the kernel.
constexpr double least_summarized_floor = 25;

std::vector<cases (*)()>& registered_ops() {
  static std::vector<cases (*)()> ops;
  return ops;
}

/// The timed cases that match, with all the checks of their ops, so that no op is timed unchecked.
std::vector<cases> matching_cases(const std::regex& filter) {
  const auto matches = [&](const auto& one) { return std::regex_search(one.name, filter); };
  std::vector<cases> ops;
  for (const auto list : registered_ops()) {
    cases op = list();
    std::erase_if(op.timed, std::not_fn(matches));
    if (!op.timed.empty() || std::ranges::any_of(op.checked, matches)) ops.push_back(std::move(op));
  }
  return ops;
}

struct ratio {
  std::string name;
  double over_floor;
};

void print_summary(const std::vector<ratio>& ratios) {
  if (ratios.empty()) return;
  double log_sum = 0;
  for (const ratio& one : ratios) log_sum += std::log(one.over_floor);
  const ratio& worst = *std::ranges::max_element(ratios, {}, &ratio::over_floor);
  std::fprintf(stderr, "over the floor, in %zu cases from %g us of floor up: geometric mean %.2f, worst %.2f (%s)\n",
               ratios.size(), least_summarized_floor, std::exp(log_sum / static_cast<double>(ratios.size())),
               worst.over_floor, worst.name.c_str());
}

/// Returns the number of cases that were wrong or threw.
int run(const std::vector<cases>& ops) {
  const std::span<std::byte> pool = open_pool();
  int failures = 0;
  const auto attempt = [&](const std::string& name, const auto& body) {
    try {
      reset_pool(pool);
      body();
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "FAILED %s: %s\n", name.c_str(), failure.what());
      ++failures;
    }
  };

  std::vector<ratio> ratios;
  std::puts("case,floor,weft");
  for (const cases& op : ops) {
    for (const checked_case& checked : op.checked) {
      attempt(checked.name, [&] {
        checked.make().check();
        std::fprintf(stderr, "ok %s\n", checked.name.c_str());
      });
    }
    for (const timed_case& timed : op.timed) {
      attempt(timed.name, [&] {
        const std::optional<times> measured = measure(timed);
        if (!measured) return;
        std::printf("%s,%.1f,%.1f\n", timed.name.c_str(), measured->floor, measured->weft);
        std::fflush(stdout);
        if (timed.in_summary && measured->floor >= least_summarized_floor) {
          ratios.push_back({timed.name, measured->weft / measured->floor});
        }
      });
    }
  }
  print_summary(ratios);
  return failures;
}

}  // namespace

executor on;

registration::registration(cases (*list)()) { registered_ops().push_back(list); }

std::string with_shape(const std::string& name, const weft::dims& shape) {
  std::string text = name;
  for (i64 axis = 0; axis < shape.size(); ++axis) {
    text += axis == 0 ? '_' : 'x';
    text += std::to_string(shape[axis]);
  }
  return text;
}

}  // namespace user_ops

int main(int argc, char** argv) try {
  const std::string filter = argc > 1 ? argv[1] : "";
  if (argc > 2 || filter.starts_with('-')) {
    std::fputs(user_ops::usage, stderr);
    return 2;
  }
  const std::vector<user_ops::cases> ops = user_ops::matching_cases(std::regex(filter));
  if (ops.empty()) throw std::runtime_error("no case matches " + filter);
  const int failures = user_ops::run(ops);
  if (failures > 0) std::fprintf(stderr, "failed cases: %d\n", failures);
  return failures > 0 ? 1 : 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "FAILED: %s\n", failure.what());
  return 1;
}
