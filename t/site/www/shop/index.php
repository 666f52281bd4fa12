<?php

// The shop's front controller. Each plugin returns the pages that it adds, by their paths.

declare(strict_types=1);

require __DIR__ . '/vendor/acme/orm/Table.php';

$orders = new Acme\Orm\Table('orders', 100000);
$pages = ['#^/cart$#' => fn (Acme\Orm\Table $orders): string => $orders->find(1)['item']];
foreach (glob(__DIR__ . '/app/plugins/*/plugin.php') ?: [] as $plugin) {
    $pages += require $plugin;
}

header('Content-Type: text/plain');
foreach ($pages as $pattern => $page) {
    if (preg_match($pattern, strtok($_SERVER['REQUEST_URI'], '?'))) {
        exit($page($orders) . "\n");
    }
}
http_response_code(404);
