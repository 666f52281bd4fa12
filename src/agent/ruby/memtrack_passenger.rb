# frozen_string_literal: true

require_relative 'memtrack_ruby'

# The adapter for Passenger. mod_memtrack names it in the environment that Passenger starts with.
module MemtrackPassenger
  POOL_SIZE = ENV.fetch('MEMTRACK_PASSENGER_POOL', 0)
  CLOSER_KEY = 'memtrack.close'

  # Passenger has no list of what to call after a reply.
  class Middleware < MemtrackRuby::Middleware
    private

    def after_reply(env, closer)
      env[CLOSER_KEY] = closer
    end
  end

  # Comes before the RequestHandler, which each worker makes once it has the application.
  module RequestHandler
    def initialize(...)
      super
      MemtrackRuby.reporting_failure do
        MemtrackRuby.prepare
        MemtrackRuby.start(MemtrackPassenger.describe(@options, @concurrency))
        self.class::ThreadHandler.prepend(ThreadHandler)
        @app = Middleware.new(@app) { MemtrackPassenger.retire(@main_socket_address) }
      end
    end
  end

  # Comes before the ThreadHandler, which sends the response.
  module ThreadHandler
    def process_request(env, *)
      @can_keepalive = false if MemtrackPassenger.retiring?
      super
    ensure
      env.delete(CLOSER_KEY)&.call
    end
  end

  module_function

  def describe(options, threads)
    { kind: 'passenger', name: File.basename(options['app_root']),
      address: options['app_group_name'], setting: 'PassengerMaxPoolSize',
      max_workers: POOL_SIZE, threads: threads,
      release: MemtrackRuby.release_of(options['socket_dir'], 'tmp/restart.txt') }
  end

  # Passenger stops a worker to which it cannot connect, and gives the request to another. A
  # connection that it has kept serves one more request.
  def retire(address)
    @is_retiring = true
    File.unlink(address.delete_prefix('unix:'))
  rescue SystemCallError
    nil
  end

  def retiring?
    @is_retiring
  end
end

MemtrackRuby.when_server_defined('PhusionPassenger::RequestHandler') do |handler|
  handler.prepend(MemtrackPassenger::RequestHandler)
end
