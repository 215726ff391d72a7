// Processes and threads over time, from the kernel's events and from /proc.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/process/cgroups.h"
#include "core/process/events.h"
#include "core/process/procfs.h"

namespace skewless::process {

class Host;
struct Thread;

// One program image: an exec ends it and begins another.
struct Process {
  std::uint32_t id = 0;
  Pid pid = 0;
  Pid parent = 0;
  std::string name;
  Nanos start = 0;  // 0: before we watched
  Nanos end = 0;    // 0: not yet
  Nanos age = 0;    // as in recording::Process
  Pid creator = 0;  // of its first thread
  std::vector<std::string> command;
  std::int32_t exit_status = -1;        // as in recording::Process
  Nanos read_time = 0;                  // when /proc was last read: older events hold no news
  std::shared_ptr<KnownCgroup> cgroup;  // null if it is unknown
  Nanos cgroup_time = 0;                // when that was last seen; 0 while it is its parent's
  AddressSpace memory;
  Origin origin;                // its parent's, until it is sampled
  bool known_target = true;     // false while it is followed only because it may be in the target's cgroup
  bool sampled = false;         // from then on its files are opened as they are mapped
  bool sampled_lately = false;  // since its counters were read
  bool is_loading = false;      // from an exec until its program is mapped
  bool ended_by_exec = false;
  bool was_detached = false;  // an exit was reported meanwhile
  bool maps_late = false;     // it has mapped code after its start, as plugins and compilers do
  std::uint32_t first_thread_id = 0;
  std::unordered_map<Pid, std::weak_ptr<Thread>> running;

  // A thread under which /proc still shows the process's memory.
  Pid running_tid() const { return running.empty() || running.contains(pid) ? pid : running.begin()->first; }
};

struct Thread {
  std::uint32_t id = 0;
  Pid tid = 0;
  std::string name;
  Nanos start = 0;
  Nanos end = 0;
  std::shared_ptr<Process> process;
  Pid creator = 0;  // as in recording::Thread
};

class Observer {
 public:
  virtual ~Observer() = default;
  virtual void began(const Process&) {}
  virtual void mapped(const Process&, const Mapping&) {}
  virtual void unmapped(const Process&) {}  // some of its mappings, a while ago
  virtual void ended(const Process&) {}
  virtual void changed(const Thread&) {}  // renamed or ended
  // The table has let go of it, some time after it ended.
  virtual void thread_forgotten(const Thread&) {}
  virtual void process_forgotten(const Process&) {}
};

// Which processes to follow besides those that it has. All but the first include their children.
enum class OtherProcesses { ignore_even_children, ignore, may_be_targets, are_targets };

// Samples arrive later than the events around them, so what has ended stays until forget_before().
class ProcessTable {
 public:
  ProcessTable(Host& host, OtherProcesses others) : host_(host), others_(others) {}

  // Observers are told in the order in which they were added.
  void add_observer(Observer& observer) { observers_.push_back(&observer); }
  void set_reads_commands(bool reads) { reads_commands_ = reads; }
  // Events must come in the order of their times.
  void apply(const TaskEvent& event);
  // Adds a process from /proc, or brings it up to date. Changes are taken to have happened at `since`.
  void read(Pid pid, Nanos since);
  // Does that for every process, after events were lost or not listened to.
  void read_all_again(Nanos since);
  // No exit is reported for a process that was forked while its parent's events were being opened. Those that /proc no
  // longer has will end in forget_before(), unless an event ends them first. It stops at the first that is alive.
  void look_for_vanished(Nanos time);
  // Nor is any unmapping reported. What /proc no longer shows of those that map late will go in forget_before().
  void look_for_unmapped(Nanos time);

  // The thread that had this id at this time. One that is unknown is read from /proc or, failing that, has no name.
  const std::shared_ptr<Thread>& thread_at(Pid pid, Pid tid, Nanos time);
  Process* find_running(Pid pid) const;
  // One that is gone is taken to have had the root directory of its nearest ancestor that can still be asked.
  void update_origin(Process& process);
  // These tell whether it has moved.
  bool set_cgroup(Process& process, const CgroupPath& path);
  bool read_cgroup(Process& process);
  std::size_t running_count() const { return running_.size(); }
  // The threads that it knows, and the replaced mappings.
  std::size_t size() const { return threads_.size() + ended_threads_.size() + replacements_.size(); }

  void forget_before(Nanos time);

 private:
  std::shared_ptr<Process> begin_process(Pid pid, Pid parent, std::string name, Nanos start, const Process* from);
  const std::shared_ptr<Thread>& begin_thread(const std::shared_ptr<Process>& process, Pid tid, std::string name,
                                              Nanos start, Pid creator = 0);
  const std::shared_ptr<Thread>* find_thread(Pid pid, Pid tid, Nanos time) const;
  void end_thread(Process& process, Pid tid, Nanos time);
  void end_process(Pid pid, Nanos time);
  void add_mapping(const std::shared_ptr<Process>& process, const Mapping& mapping);
  void on_fork(const TaskEvent& event, const Forked& fork);
  void on_exec(const TaskEvent& event, const std::string& name);
  void on_exit(const TaskEvent& event, const std::shared_ptr<Process>& process);

  Host& host_;
  std::vector<Observer*> observers_;
  OtherProcesses others_;
  bool reads_commands_ = false;
  std::uint32_t last_process_id_ = 0;
  std::uint32_t last_thread_id_ = 0;
  std::unordered_map<Pid, std::shared_ptr<Process>> running_;
  std::unordered_map<Pid, std::vector<std::shared_ptr<Thread>>> threads_;  // each tid's owners, oldest first
  std::deque<std::shared_ptr<Thread>> ended_threads_;
  std::deque<std::shared_ptr<Process>> ended_processes_;
  std::deque<std::pair<Nanos, std::weak_ptr<Process>>> replacements_;  // and unmappings
  std::deque<std::pair<Nanos, std::weak_ptr<Process>>> doubtful_exits_;
  std::deque<std::pair<Nanos, std::weak_ptr<Process>>> vanished_;
};

}  // namespace skewless::process
