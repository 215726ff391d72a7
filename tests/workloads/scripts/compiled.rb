# Runs in compiled code, which a native sort calls back.
abort 'YJIT is off' unless RubyVM::YJIT.enabled?

def heavy(count)
  sum = 0
  sum = (sum + count) & 0xffff while (count -= 1) > 0
  sum
end

def light(count)
  sum = 0
  sum = (sum + count) & 0xffff while (count -= 1) > 0
  sum
end

def rank(value) = heavy(3000) + light(1000) + value
def outer(values) = values.sort_by { |value| rank(value) }

values = (1..20).to_a
finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.5
outer(values) while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
