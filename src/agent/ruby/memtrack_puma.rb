# frozen_string_literal: true

require_relative 'memtrack_ruby'

# The adapter for puma, which keeps the environment of "memtrack run" for its own restarts.
module MemtrackPuma
  # Comes before Puma::Runner, which makes the server once the application is loaded.
  module Runner
    def start_server(...)
      # A hot restart loads this file anew, and a phased one counts up the master's phase.
      phase = @launcher.instance_variable_get(:@runner).instance_variable_get(:@phase)
      super.tap do |server|
        MemtrackRuby.reporting_failure { MemtrackPuma.join(server, @options, phase) }
      end
    end
  end

  # Comes before Puma::Launcher. A restart executes puma anew, so no exit handler runs.
  module Launcher
    private

    def restart!(...)
      MemtrackAgent.say_goodbye
      super
    end
  end

  # Comes before a Puma::Server, which a signal handler stops through a pipe. On Ruby 3.3, the
  # server hangs if it closes that pipe before the handler has the GVL back, and a profile makes
  # that far likelier. This write keeps the GVL.
  module Stopping
    private

    def notify_safely(message)
      @notify.write_nonblock(message)
    rescue StandardError
      super
    end
  end

  module_function

  # The server is run in each process that serves: with fork_worker, also in forks of this one. A
  # worker that gets SIGTERM finishes the requests that it has taken.
  def join(server, options, phase)
    MemtrackRuby.prepare
    server.app = MemtrackRuby::Middleware.new(server.app) { Process.kill('TERM', Process.pid) }
    server.define_singleton_method(:run) do |*arguments, **keywords|
      MemtrackRuby.start(MemtrackPuma.describe(options, phase))
      super(*arguments, **keywords)
    end
    server.extend(Stopping)
    Puma::Launcher.prepend(Launcher)
  end

  # Puma starts another worker only in a cluster.
  def describe(options, phase)
    address = Array(options[:binds]).first.to_s
    address = File.absolute_path(address[%r{//([^?]*)}, 1]) if address.start_with?('unix://')
    { kind: 'puma', name: options[:tag] || 'puma', address: address,
      setting: 'workers', max_workers: options[:workers], threads: options[:max_threads],
      reload: phase, is_irreplaceable: options[:workers].to_i.zero? }
  end
end

MemtrackRuby.when_server_defined('Puma::Runner') { |runner| runner.prepend(MemtrackPuma::Runner) }
