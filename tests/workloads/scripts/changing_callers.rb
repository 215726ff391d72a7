# Runs twin callers that have the same code in two classes, and then code that is made anew and collected.
BODY = proc { |other, made, depth| depth.zero? ? made.call : other.run(self, made, depth - 1) }
class Left; define_method(:run, &BODY); end
class Right; define_method(:run, &BODY); end
def again(count, &work) = count.zero? ? work.call : twice(count - 1, &work)
def twice(count, &work) = again(count, &work)

puts 'started'
$stdout.flush
0.step do |number|
  made = eval('proc { i = 0; i += 1 while i < 20_000 }', binding, "made#{number % 7}.rb")
  again(5) { Left.new.run(Right.new, made, number % 4) }
  GC.start if number % 20 == 0
end
