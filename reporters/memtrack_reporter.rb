# frozen_string_literal: true

# Tells mod_memtrack what a Rack request used, in the Memtrack-Report response header.
#
#     require '/usr/share/mod_memtrack/memtrack_reporter'
#     use Memtrack::Reporter
module Memtrack
  # Runs the block as a named part of the request's trace, and returns what it returns.
  def self.span(name)
    Span.enter(name)
    yield
  ensure
    Span.leave
  end

  # The process's counters at one moment.
  class Reading
    attr_reader :micros, :objects, :rss_bytes, :highest_rss_bytes

    def initialize
      @rss_bytes, @highest_rss_bytes = resident_sizes
      @objects = GC.stat(:total_allocated_objects)
      @micros = Process.clock_gettime(Process::CLOCK_MONOTONIC, :microsecond)
    end

    # How far the resident size rose. A rise that has fallen again shows only if it set a record.
    def peak_bytes_since(earlier)
      return unless rss_bytes && earlier.rss_bytes

      top = highest_rss_bytes > earlier.highest_rss_bytes ? highest_rss_bytes : rss_bytes
      [top - earlier.rss_bytes, 0].max
    end

    private

    def resident_sizes
      sizes = File.binread('/proc/self/status').match(/VmHWM:\s*(\d+) kB\nVmRSS:\s*(\d+)/)
      [sizes[2].to_i * 1024, sizes[1].to_i * 1024] if sizes
    rescue SystemCallError
      nil
    end
  end

  # Every run of one name under one parent.
  class Span
    MAX_DEPTH = 12
    # More than a header holds; it bounds the reporter's own memory.
    MAX_CHILDREN = 200
    REST = '(other)'

    attr_reader :name, :count, :micros, :objects, :peak_bytes

    class << self
      # Records the block's spans under a new root, which it yields.
      def record
        outer = Thread.current[:memtrack_spans]
        Thread.current[:memtrack_spans] = [[root = new, nil]]
        yield root
      ensure
        Thread.current[:memtrack_spans] = outer
      end

      def enter(name)
        open = Thread.current[:memtrack_spans] or return
        open.push(open.size > MAX_DEPTH ? [] : [open.last.first.child(name.to_s), Reading.new])
      end

      def leave
        open = Thread.current[:memtrack_spans]
        span, before = open.pop if open && open.size > 1
        span&.add_run(before, Reading.new)
      end

      # ActiveSupport::Notifications calls these two around each template.
      def start(_event, _id, payload)
        enter(payload[:virtual_path] || payload[:identifier])
      end

      def finish(*)
        leave
      end
    end

    def initialize(name = REST)
      @name = name
      @count = @micros = @objects = 0
      @children = {}
    end

    def child(name)
      name = REST if @children.size >= MAX_CHILDREN && !@children.key?(name)
      @children[name] ||= Span.new(name)
    end

    def add_run(before, after)
      add(1, after.micros - before.micros, after.objects - before.objects,
          after.peak_bytes_since(before))
    end

    # [span, depth] below this one in pre-order, with at most `width` names at each level.
    def flatten(width, depth = 0)
      folded_children(width).flat_map { |span| [[span, depth], *span.flatten(width, depth + 1)] }
    end

    def weight
      [peak_bytes || 0, objects]
    end

    protected

    def add(count, micros, objects, peak_bytes)
      @count += count
      @micros += micros
      @objects += objects
      @peak_bytes = [@peak_bytes, peak_bytes].compact.max
    end

    private

    # The heaviest children, then one that stands for the rest.
    def folded_children(width)
      spans = @children.values
      return spans if spans.size <= width

      light = spans.min_by(spans.size - width, &:weight)
      rest = Span.new
      light.each { |span| rest.add(span.count, span.micros, span.objects, span.peak_bytes) }
      spans - light + [rest]
    end
  end

  # Writes the header: a structured-field dictionary.
  module Header
    # mod_memtrack ignores a longer one.
    MAX_BYTES = 4096
    MAX_NAME_BYTES = 120
    WIDTHS = [64, 32, 16, 8, 4, 2, 1, 0].freeze

    module_function

    def text(members, root, alone)
      figures = pairs(members).join(', ')
      WIDTHS.each do |width|
        items = root.flatten(width).map { |span, depth| item(span, depth, alone) }
        text = items.empty? ? figures : "#{figures}, spans=(#{items.join(' ')})"
        break text if text.bytesize <= MAX_BYTES
      end
    end

    def item(span, depth, alone)
      figures = { depth: depth, count: span.count, micros: span.micros }
      figures.update(heap_calls: span.objects, peak_bytes: span.peak_bytes) if alone
      [quote(span.name), *pairs(figures)].join(';')
    end

    def pairs(members)
      members.compact.map { |name, value| "#{name}=#{value.is_a?(String) ? quote(value) : value}" }
    end

    def quote(text)
      ascii = text.b[0, MAX_NAME_BYTES].gsub(/[^ -~]/n) { |byte| format('%%%02X', byte.ord) }
      %("#{ascii.gsub(/["\\]/) { |character| "\\#{character}" }}")
    end
  end

  # The middleware. Ruby counts for the whole process, so a request that shared it with another
  # reports no figures of its own: they could be its neighbour's.
  class Reporter
    def self.follow_templates
      return unless defined?(ActiveSupport::Notifications)

      @follow_templates ||=
        ActiveSupport::Notifications.subscribe('!render_template.action_view', Span)
    end

    def initialize(app, templates: true)
      @app = app
      @lock = Mutex.new
      @started = @running = 0
      Reporter.follow_templates if templates
    end

    def call(env)
      Span.record do |root|
        before = [Reading.new, collector]
        response, alone = noting_overlap { @app.call(env) }
        with_report(response) do |body|
          Header.text({ **members(env, before, alone), partial: partial?(env, body) ? 1 : 0 }, root,
                      alone)
        end
      end
    end

    private

    # Returns the block's value, and whether no other request ran meanwhile.
    def noting_overlap
      ticket, running = @lock.synchronize { [@started += 1, @running += 1] }
      [yield, running == 1 && ticket == @started]
    ensure
      @lock.synchronize { @running -= 1 }
    end

    def with_report(response)
      status, headers, body = response
      [status, headers.merge('memtrack-report' => yield(body)), body]
    rescue StandardError => e
      warn "memtrack_reporter: #{e.message}"
      response
    end

    def members(env, before, alone)
      now = Reading.new
      { route: route(env), **(alone ? own_figures(now, *before) : {}),
        ruby_overlapped: alone ? 0 : 1, ruby_rss_bytes: now.rss_bytes,
        ruby_heap_pages: GC.stat(:heap_allocated_pages),
        ruby_live_slots: GC.stat(:heap_live_slots), **yjit }
    end

    # Whether work is left: a body that is made as it is sent, or a callback for after the reply.
    def partial?(env, body)
      body = env['action_controller.instance']&.response_body || body
      !(body.respond_to?(:to_ary) || body.respond_to?(:to_path)) || env['rack.after_reply']&.any?
    end

    def route(env)
      return env['memtrack.route'].to_s if env['memtrack.route']

      controller = env['action_controller.instance']
      # One that has answered after an exception is the error page's, and not the one that failed.
      return if !controller || (env['action_dispatch.exception'] && controller.performed?)

      "#{controller.controller_path}##{controller.action_name}"
    end

    def own_figures(now, earlier, collected)
      { peak_bytes: now.peak_bytes_since(earlier), objects: now.objects - earlier.objects,
        ruby_rss_delta_bytes: now.rss_bytes && (now.rss_bytes - earlier.rss_bytes),
        **collector.to_h { |name, total| [name, total - collected[name]] } }
    end

    def collector
      { gc_runs: GC.count, ruby_minor_gc_runs: GC.stat(:minor_gc_count),
        ruby_major_gc_runs: GC.stat(:major_gc_count),
        gc_micros: (GC.total_time / 1000 if GC.respond_to?(:total_time)) }.compact
    end

    def yjit
      return {} unless defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?

      stats = RubyVM::YJIT.runtime_stats
      { ruby_yjit_code_bytes: stats[:inline_code_size] + stats[:outlined_code_size],
        ruby_yjit_compiled_iseqs: stats[:compiled_iseq_count],
        ruby_yjit_ratio: stats[:ratio_in_yjit]&.fdiv(100)&.round(3) }
    end
  end
end
