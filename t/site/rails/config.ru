# frozen_string_literal: true

# A small application of Rails controllers and bare Rack endpoints, behind the Ruby reporter.
require 'action_controller'
require 'action_view'
require_relative '../../../reporters/memtrack_reporter'

# Renders views/orders/, whose _heavy partial takes 30 MB.
class OrdersController < ActionController::Base
  append_view_path File.join(__dir__, 'views')
  layout 'shop'

  def index; end
end

def endpoint(path, &block)
  map(path) { run ->(env) { [200, { 'content-type' => 'text/plain' }.freeze, [block.call(env)]] } }
end

use Memtrack::Reporter

map('/orders') { run OrdersController.action(:index) }
map('/pairs') { run ->(_env) { [200, [%w[content-type text/plain]], ['ok']] } }
map('/stream') { run ->(_env) { [200, {}, Enumerator.new { |out| out << 'ok' }] } }

endpoint('/ok') { 'ok' }
endpoint('/fail') { raise ArgumentError, 'the application failed' }

endpoint('/garbage') do
  50_000.times { Object.new }
  GC.start(full_mark: false)
  GC.start
  'ok'
end

endpoint('/odd') do |env|
  env['memtrack.route'] = "caf\u00e9 \"a\\b\"\r\nX: 1"
  Memtrack.span("\xff#{'xxx ' * 1250}") { 'ok' }
end

endpoint('/many') do
  3000.times { |n| Memtrack.span("part #{n}") { 'x' * 30_000_000 if n == 150 } }
  nest = ->(depth) { depth.zero? ? 'ok' : Memtrack.span('deep') { nest.call(depth - 1) } }
  nest.call(100)
end

# Each of the two waits for the other, so they always overlap.
to_left = Queue.new
to_right = Queue.new
endpoint('/left') { to_right.push('ok') && to_left.pop }
endpoint('/right') { to_left.push('ok') && to_right.pop }
