// A list of jobs arrives as a list of tuples of their fields.
#pragma once

#include <tuple>
#include <vector>

namespace hans_npu {

template <typename Job, typename... Fields>
std::vector<Job> JobsOf(const std::vector<std::tuple<Fields...>>& tuples) {
  std::vector<Job> jobs;
  jobs.reserve(tuples.size());
  for (const auto& tuple : tuples) {
    jobs.push_back(std::apply([](const Fields&... fields) { return Job{fields...}; }, tuple));
  }
  return jobs;
}

}  // namespace hans_npu
