<?php
// A Slim and Twig service with one slow method.
require 'Slim/autoload.php';
require 'Twig/autoload.php';

class Orders {
    static function repeated(array $orders): array {
        $names = array_column($orders, 'customer');
        $found = [];
        foreach ($names as $name) {
            if (count(array_keys($names, $name)) > 1) $found[] = $name; // slow
        }
        return $found;
    }
}

$app = new Slim\App();
$app->get('/orders', function ($request, $response) {
    $orders = array_map(fn($number) => ['id' => $number, 'customer' => 'customer-' . $number % 550], range(0, 599));
    $twig = new Twig\Environment(new Twig\Loader\ArrayLoader(['list' => '{% for name in names %}<li>{{ name }}</li>{% endfor %}']));
    return $response->write($twig->render('list', ['names' => Orders::repeated($orders)]));
});
$app->run();
