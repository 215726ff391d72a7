// As threaded.py, on the JDK's own server with a pool of threads.
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URI;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

public class Server {
  static final ReentrantLock cacheLock = new ReentrantLock();
  static long sum;

  static void renderReport() {
    for (long end = System.nanoTime() + 40_000_000; System.nanoTime() < end; )
      for (int i = 0; i < 10_000; ++i) sum += i % 7;
  }

  static void refreshCache(Semaphore locked) {
    cacheLock.lock();
    locked.release();
    LockSupport.parkNanos(40_000_000);
    cacheLock.unlock();
  }

  static void readCache() {
    Semaphore locked = new Semaphore(0);
    new Thread(() -> refreshCache(locked)).start();
    locked.acquireUninterruptibly();
    cacheLock.lock();
    cacheLock.unlock();
  }

  static void askBackend() throws IOException {
    URI backend = URI.create("http://127.0.0.1:" + System.getenv("BACKEND") + "/sleep");
    backend.toURL().openConnection(Proxy.NO_PROXY).getInputStream().readAllBytes();
  }

  static void answer(HttpExchange exchange) throws IOException {
    switch (exchange.getRequestURI().getPath()) {
      case "/compute" -> renderReport();
      case "/lock" -> readCache();
      case "/backend" -> askBackend();
      default -> {}
    }
    exchange.sendResponseHeaders(200, 2);
    exchange.getResponseBody().write("ok".getBytes());
    exchange.close();
  }

  public static void main(String[] arguments) throws IOException {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext("/", Server::answer);
    server.setExecutor(Executors.newFixedThreadPool(4));
    server.start();
    System.out.println(server.getAddress().getPort());
  }
}
