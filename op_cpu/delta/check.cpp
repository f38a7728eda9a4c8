// Everything that can refuse a delta. None of it writes.
#include <string>

#include "hans_npu/errors.h"
#include "op_cpu/delta/block.h"
#include "op_cpu/delta/codec.h"
#include "op_cpu/delta/tasks.h"

namespace hans_npu::cpu::delta {
namespace {

std::vector<uint64_t> SumAll(const std::vector<Bytes>& buffers, int threads,
                             const Meanwhile& meanwhile) {
  std::vector<Task> tasks;
  for (size_t job = 0; job < buffers.size(); ++job) AddTasks(tasks, job, buffers[job].size);
  std::vector<fingerprint::Sums> parts(tasks.size());
  const auto sum = [&](size_t index, int /*worker*/) {
    const Bytes& buffer = buffers[tasks[index].job];
    fingerprint::Sums part{};
    for (uint64_t block = tasks[index].first; block < tasks[index].last; ++block) {
      part = Add(part, HANS_NPU_DISPATCH(delta, SumBlock)(buffer.data + block * kBlockBytes,
                                                          BytesInBlock(buffer.size, block), block));
    }
    parts[index] = part;
  };
  ParallelFor(tasks.size(), threads, sum, meanwhile);
  std::vector<fingerprint::Sums> sums(buffers.size());
  for (size_t index = 0; index < tasks.size(); ++index) {
    sums[tasks[index].job] = Add(sums[tasks[index].job], parts[index]);
  }
  std::vector<uint64_t> values(buffers.size());
  for (size_t job = 0; job < buffers.size(); ++job) values[job] = ValueOf(sums[job]);
  return values;
}

}  // namespace

std::vector<uint64_t> Fingerprints(const std::vector<Bytes>& buffers, int threads) {
  return SumAll(buffers, threads, {});
}

Form FormOf(const Header& header) { return static_cast<Form>(header.signature >> kFormShift); }

Header ParseHeader(const Layout& layout, Bytes stream, uint64_t words) {
  if (stream.size < kHeaderBytes) throw CorruptData("the delta is truncated inside its header");
  const auto header = LoadUnaligned<Header>(stream.data);
  if (static_cast<uint32_t>(header.signature) != kMagic) {
    throw CorruptData("not a delta: it does not start with HNSU");
  }
  if (const uint32_t version = stream.data[::hans_npu::dense::kVersionAt]; version != kVersion) {
    throw CorruptData("the delta has format version " + std::to_string(version) +
                      ": it is damaged, or needs a newer hans_npu");
  }
  if (FormOf(header) > Form::kWhole || header.signature != Signature(layout, FormOf(header))) {
    throw CorruptData("the delta's header is damaged, or is that of another dtype");
  }
  if (header.words != words) {
    throw CorruptData("the delta holds " + std::to_string(header.words) + " words, not " +
                      std::to_string(words));
  }
  return header;
}

Header ParseFront(const Layout& layout, Bytes stream, uint64_t words) {
  const Header header = ParseHeader(layout, stream, words);
  if (FormOf(header) == Form::kWhole) return header;
  const uint64_t bytes = words * layout.word_bytes;
  uint64_t end = BlocksAt(bytes);
  if (words > ::hans_npu::dense::kMaxWords || end > stream.size) {
    throw CorruptData("the delta is truncated inside its index");
  }
  for (uint64_t block = 0; block < BlockCount(bytes); ++block) {
    const auto size = LoadUnaligned<Entry>(stream.data + kHeaderBytes + block * sizeof(Entry));
    if (size > BytesInBlock(bytes, block)) {
      throw CorruptData("the delta's index makes a block larger than its words");
    }
    end += size;
  }
  if (end != stream.size) {
    throw CorruptData("the delta takes " + std::to_string(end) + " bytes, but " +
                      std::to_string(stream.size) + " are given");
  }
  return header;
}

std::vector<Verdict> Check(const std::vector<CheckJob>& jobs, int threads,
                           const Meanwhile& meanwhile) {
  std::vector<Header> headers;
  headers.reserve(jobs.size());
  std::vector<Bytes> buffers;
  for (const auto& [layout, stream, base] : jobs) {
    headers.push_back(ParseFront(layout, stream, base.size / layout.word_bytes));
    buffers.push_back(base);
    buffers.push_back({stream.data + kHeaderBytes, stream.size - kHeaderBytes});
  }
  const std::vector<uint64_t> sums = SumAll(buffers, threads, meanwhile);
  std::vector<Verdict> verdicts(jobs.size());
  for (size_t job = 0; job < jobs.size(); ++job) {
    const Header& header = headers[job];
    const Form form = FormOf(header);
    const Header due = MakeHeader(jobs[job].layout, form, header.words, header.base,
                                  sums[2 * job + 1], buffers[2 * job + 1].size);
    if (header.checksum != due.checksum) {
      throw CorruptData("damaged data: the delta does not match its checksum");
    }
    verdicts[job] = sums[2 * job] != header.base ? Verdict::kWrongBase
                    : form == Form::kWhole       ? Verdict::kWhole
                                                 : Verdict::kChanges;
  }
  return verdicts;
}

}  // namespace hans_npu::cpu::delta
