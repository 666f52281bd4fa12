<?php

// A plugin that loads every order to add up one column.

declare(strict_types=1);

return ['#^/reports/\d+$#' => function (Acme\Orm\Table $orders): string {
    $rows = $orders->all(); // THE SPIKE
    return 'Sales: ' . array_sum(array_column($rows, 'cents')) / 100;
}];
