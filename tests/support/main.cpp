// Runs one suite: weft_tests host|gpu|large|driver [doctest options]. It exits with 77 if the suite cannot run here.
#define DOCTEST_CONFIG_IMPLEMENT
#include <dlfcn.h>
#include <doctest/doctest.h>

#include <cstdio>
#include <string>
#include <weft/executor.hpp>

namespace {

int cases_started = 0;

/// Counts test cases, so that a filter that matches none is a failure.
struct case_counter : doctest::IReporter {
  explicit case_counter(const doctest::ContextOptions& /*options*/) {}
  void test_case_start(const doctest::TestCaseData& /*data*/) override { ++cases_started; }
  void report_query(const doctest::QueryData& /*data*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*data*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*signature*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*data*/) override {}
  void log_message(const doctest::MessageData& /*data*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*data*/) override {}
};

REGISTER_LISTENER("case_counter", 1, case_counter);

bool can_run(const std::string& suite) {
  if (suite == "host") return true;
  if (suite == "driver") return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr;  // Loaded, but not initialized.
  return weft::gpu_available();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string suite = argc > 1 ? argv[1] : "host";
  if (!can_run(suite)) {
    std::puts("there is no GPU");
    return 77;
  }
  doctest::Context context(argc, argv);
  context.addFilter("test-suite", suite.c_str());
  const int status = context.run();
  if (cases_started == 0) std::puts("no test case ran");
  return cases_started == 0 ? 1 : status;
}
