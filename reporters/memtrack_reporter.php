<?php

/**
 * Tells mod_memtrack what a PHP request used, in the Memtrack-Report response header.
 *
 *     auto_prepend_file = /usr/share/mod_memtrack/memtrack_reporter.php
 *
 * It buffers no output and resets no counter, so the application sees no difference.
 */

// phpcs:disable PSR1.Files.SideEffects, PSR1.Classes.ClassDeclaration.MultipleClasses -- one file

declare(strict_types=1);

namespace Memtrack;

/** Names this request's row in the table, such as "orders#index". */
function route(string $name): void
{
    Report::$route = $name;
}

/** Publishes a number. The name is up to 31 of a-z, 0-9 and _; any other is left out. */
function gauge(string $name, float $value): void
{
    Report::addGauge($name, $value);
}

/**
 * Runs $work as a named part of the request's trace, and returns what it returns.
 *
 * @template T
 * @param callable(): T $work
 * @return T
 */
function span(string $name, callable $work)
{
    $parent = Report::$openSpan;
    if ($parent === null || $parent->depth >= Span::MAX_DEPTH) {
        return $work();
    }
    $span = Report::$openSpan = $parent->child($name);
    $span->open();
    try {
        return $work();
    } finally {
        $span->close();
        Report::$openSpan = $parent;
    }
}

/**
 * A structured-field string, which holds printable ASCII only.
 *
 * @internal
 */
function quote(string $text): string
{
    $encode = static fn (array $match): string => rawurlencode($match[0]);
    $ascii = preg_replace_callback('/[^ -~]/', $encode, substr($text, 0, Report::MAX_NAME_BYTES));
    return '"' . addcslashes((string) $ascii, '"\\') . '"';
}

/**
 * Every run of one name under one parent.
 *
 * @internal
 */
final class Span
{
    public const MAX_DEPTH = 12;
    /** Far more than a header holds; it bounds the reporter's own memory. */
    private const MAX_SPANS = 1000;
    private const REST = '(other)';

    private static int $made = 0;

    public ?Span $parent;
    public int $depth;
    private string $name;
    /** @var array<array-key, Span> by name, in the order of their first run */
    private array $children = [];
    private int $count = 0;
    private int $nanos = 0;
    private ?int $peakBytes = null;
    private int $nanosAtOpen = 0;
    private int $bytesAtOpen = 0;
    private int $peakBytesAtOpen = 0;

    public function __construct(string $name = '', ?Span $parent = null)
    {
        $this->name = $name;
        $this->parent = $parent;
        $this->depth = $parent === null ? -1 : $parent->depth + 1;
        self::$made++;
    }

    public function child(string $name): Span
    {
        if (self::$made >= self::MAX_SPANS && !isset($this->children[$name])) {
            $name = self::REST;
        }
        return $this->children[$name] ??= new Span($name, $this);
    }

    public function open(): void
    {
        $this->bytesAtOpen = memory_get_usage();
        $this->peakBytesAtOpen = memory_get_peak_usage();
        $this->nanosAtOpen = (int) hrtime(true);
    }

    /** PHP keeps one peak for the request, so a span's own is known only if it raised that. */
    public function close(): void
    {
        $this->count++;
        $this->nanos += (int) hrtime(true) - $this->nanosAtOpen;
        $peakBytes = memory_get_peak_usage();
        if ($peakBytes > $this->peakBytesAtOpen) {
            $this->peakBytes = max($this->peakBytes ?? 0, $peakBytes - $this->bytesAtOpen);
        }
    }

    /**
     * The spans below this one in pre-order, with at most $width of their own names at each level.
     *
     * @return list<string>
     */
    public function items(int $width): array
    {
        $items = [];
        foreach ($this->foldedChildren($width) as $child) {
            array_push($items, $child->item(), ...$child->items($width));
        }
        return $items;
    }

    /** @return list<Span> the $width heaviest children, then one that stands for the rest */
    private function foldedChildren(int $width): array
    {
        $ranked = $this->children;
        uasort($ranked, static fn (Span $a, Span $b): int => $b->weight() <=> $a->weight());
        $light = array_slice($ranked, $width, null, true);
        $rest = new Span(self::REST, $this);
        foreach ($light as $span) {
            $rest->count += $span->count;
            $rest->nanos += $span->nanos;
            $rest->peakBytes = max($rest->peakBytes, $span->peakBytes);
        }
        $heavy = array_values(array_diff_key($this->children, $light));
        return $light === [] ? $heavy : [...$heavy, $rest];
    }

    /** @return array{int, int} */
    private function weight(): array
    {
        return [$this->peakBytes ?? 0, $this->nanos];
    }

    private function item(): string
    {
        $micros = intdiv($this->nanos, 1000);
        return quote($this->name) . ";depth=$this->depth;count=$this->count;micros=$micros"
            . ($this->peakBytes === null ? '' : ";peak_bytes=$this->peakBytes");
    }
}

/**
 * The request's report, written at the last moment before PHP sends the headers.
 *
 * @internal
 */
final class Report
{
    public const MAX_NAME_BYTES = 120;
    /** mod_memtrack ignores a longer header. */
    private const MAX_HEADER_BYTES = 4096;
    /** About as many spans as a header holds. */
    private const MAX_WIDTH = 64;
    /** With opcache's six, half of the names that mod_memtrack keeps. */
    private const MAX_GAUGES = 10;
    /** A structured-field integer has at most 15 digits, and a decimal 12 before its point. */
    private const MAX_INTEGER = 1e15;
    private const MAX_DECIMAL = 1e12 - 1;
    private const RESERVED = ['route', 'spans', 'peak_bytes', 'gc_runs', 'gc_micros', 'objects', 'partial'];

    public static string $route = '';
    /** The innermost open span, or the root; null where nothing is reported. */
    public static ?Span $openSpan = null;
    /** @var array<string, float> */
    private static array $gauges = [];

    public static function start(): void
    {
        self::$openSpan = new Span();
        header_register_callback(static function (): void {
            try {
                // Any frame below this one is code that sent the headers and will go on running.
                $isPartial = count(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 2)) > 1;
                header('Memtrack-Report: ' . self::text($isPartial));
            } catch (\Throwable $error) {
                error_log('memtrack_reporter: ' . $error->getMessage());
            }
        });
    }

    public static function addGauge(string $name, float $value): void
    {
        $valid = preg_match('/^[a-z][a-z0-9_]{0,30}$/D', $name) === 1
            && !in_array($name, self::RESERVED, true) && abs($value) < self::MAX_INTEGER;
        if ($valid && (isset(self::$gauges[$name]) || count(self::$gauges) < self::MAX_GAUGES)) {
            self::$gauges[$name] = $value;
        }
    }

    private static function text(bool $isPartial): string
    {
        $numbers = ['peak_bytes' => memory_get_peak_usage(), 'partial' => (int) $isPartial];
        $root = self::closeSpans();
        $members = self::$route === '' ? [] : ['route=' . quote(self::$route)];
        foreach ($numbers + self::collector() + self::opcache() + self::$gauges as $name => $value) {
            $whole = $value == round($value) || abs($value) > self::MAX_DECIMAL;
            $members[] = sprintf($whole ? '%s=%.0F' : '%s=%.3F', $name, $value);
        }
        $figures = implode(', ', $members);
        $width = self::MAX_WIDTH;
        do {
            $items = $root->items($width);
            $text = $items === [] ? $figures : "$figures, spans=(" . implode(' ', $items) . ')';
            $width = intdiv($width, 2);
        } while (strlen($text) > self::MAX_HEADER_BYTES);
        return $text;
    }

    /** Output from inside a span sends the headers; such spans are reported as far as they got. */
    private static function closeSpans(): Span
    {
        for ($span = self::$openSpan ?? new Span(); $span->parent !== null; $span = $span->parent) {
            $span->close();
        }
        return $span;
    }

    /** @return array<string, int> */
    private static function collector(): array
    {
        $status = gc_status();
        $seconds = $status['collector_time'] ?? null; // since PHP 8.3
        return ['gc_runs' => $status['runs']]
            + ($seconds === null ? [] : ['gc_micros' => (int) ($seconds * 1e6)]);
    }

    /** @return array<string, int|float> */
    private static function opcache(): array
    {
        // A restricted call raises a warning, which would reach the application's handler.
        $allowed = function_exists('opcache_get_status') && !ini_get('opcache.restrict_api');
        $status = $allowed ? opcache_get_status(false) : false;
        if (!isset($status['memory_usage'], $status['opcache_statistics'])) {
            return [];
        }
        $gauges = [
            'php_opcache_used_bytes' => $status['memory_usage']['used_memory'],
            'php_opcache_free_bytes' => $status['memory_usage']['free_memory'],
            'php_opcache_scripts' => $status['opcache_statistics']['num_cached_scripts'],
            'php_opcache_hit_ratio' => $status['opcache_statistics']['opcache_hit_rate'] / 100,
        ];
        if ($status['jit']['on'] ?? false) {
            $gauges['php_jit_used_bytes'] = $status['jit']['buffer_size'] - $status['jit']['buffer_free'];
            $gauges['php_jit_free_bytes'] = $status['jit']['buffer_free'];
        }
        return $gauges;
    }
}

if (PHP_SAPI !== 'cli') {
    Report::start();
}
