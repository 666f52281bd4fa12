# frozen_string_literal: true

# Makes each template, layout and partial of Rails a span. Nothing listens to Rails until a request
# is traced.
module MemtrackTemplates
  EVENT = '!render_template.action_view' # unlike render_partial, also for each of a collection

  module_function

  # Around the application.
  def trace
    return yield unless MemtrackAgent.traced? && defined?(ActiveSupport::Notifications)

    subscribe
    with_spans(yield)
  end

  def subscribe
    return if @is_subscribed

    @is_subscribed = true
    ActiveSupport::Notifications.subscribe(EVENT, self)
  end

  def start(_event, _id, payload)
    return unless MemtrackAgent.traced?

    name = payload[:virtual_path] || '(inline)'
    MemtrackAgent.open_span(name.to_s.b.delete("\0"), GC.count, GC.total_time / 1000)
  end

  def finish(_event, _id, _payload)
    MemtrackAgent.close_span(GC.count, GC.total_time / 1000)
  end

  # The application's own headers may be frozen, or shared with its other responses.
  def with_spans(response)
    spans = MemtrackAgent.take_spans.lines(chomp: true).to_h { |line| line.split(' ', 2) }
    return response unless spans.any? && response.is_a?(Array) && response[1].is_a?(Hash)

    [response[0], response[1].merge(spans.transform_keys(&:downcase)), response[2]]
  end
end
