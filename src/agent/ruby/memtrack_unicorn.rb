# frozen_string_literal: true

require_relative 'memtrack_ruby'

# The adapter for unicorn. It comes before Unicorn::HttpServer.
module MemtrackUnicorn
  private

  # The master does this on SIGHUP.
  def load_config!(...)
    @memtrack_reloads = @memtrack_reloads.to_i + 1
    super
  end

  # After this, a worker has its user and its application. On SIGQUIT it ends after its request.
  def init_worker_process(...)
    readers = super
    MemtrackRuby.reporting_failure do
      MemtrackRuby.prepare
      MemtrackRuby.start(memtrack_description)
      self.app = MemtrackRuby::Middleware.new(app) { Process.kill('QUIT', Process.pid) }
      %w[TERM INT].each { |signal| memtrack_say_goodbye_on(signal) }
    end
    readers
  end

  def memtrack_description
    { kind: 'unicorn', name: File.basename(Dir.pwd), address: listener_names.first,
      setting: 'worker_processes', max_workers: worker_processes, threads: 1,
      reload: @memtrack_reloads }
  end

  # Unicorn's own handler ends the process without its exit handlers.
  def memtrack_say_goodbye_on(signal)
    handler = trap(signal) do
      MemtrackAgent.say_goodbye
      handler.call
    end
    trap(signal, handler) unless handler.respond_to?(:call)
  end
end

MemtrackRuby.when_server_defined('Unicorn::HttpServer') { |server| server.prepend(MemtrackUnicorn) }
